@ Adds two rows by their tables of terms, four bytes at a time. r0: &TermRow.
@
@ r0, r1 operands   r2 output   r3 words left   r4, r5 terms   r6-r9 the ExactRescale   r10, r11 the tables

    push {r4-r11, lr}
    ldm r0, {r0-r3, r10}
    add r11, r10, #1024
    add r12, r10, #2048
    ldm r12, {r6-r9}
    add r6, r6
1:  .rept 4
        ldrb r4, [r0], #1
        ldrb r5, [r1], #1
        ldr r4, [r10, r4, lsl #2]
        ldr r5, [r11, r5, lsl #2]
        add r4, r5
        add r4, r6, r4, lsl #1
        requantize r4, r7, r8, r9, r5
        strb r4, [r2], #1
    .endr
    subs r3, #1
    bne 1b
    pop {r4-r11, pc}

.purgem requantize
