@ Adds two rows, four bytes at a time. r0: &AddRow.
@
@ r0, r1 operands   r2 output   r3 words left   r4, r5 multipliers   r6 offset   r7, r12 a byte of each

    push {r4-r7, lr}
    ldm r0, {r0-r6}
1:  .rept 4
        ldrb r7, [r0], #1
        ldrb r12, [r1], #1
        mla r7, r7, r4, r6
        mla r7, r12, r5, r7
        usat r7, #8, r7, asr #16
        strb r7, [r2], #1
    .endr
    subs r3, #1
    bne 1b
    pop {r4-r7, pc}
