@ Adds the products of a widened run to sums, four channels at a time. r0: &DenseRun.
@
@ A step of 8 k has 4 words for the first two channels and 4 for the other two. They are the even and odd
@ words of each 4 k, and each halfword holds 256·A + B as in conv.s.
@
@ r0 activations   r1 weights   r2-r5 activations   r6-r9 weights   r10-r12, lr sums

.set UNROLL, 4
.set PATCH, 0
.set TOTALS_AT, 4
.set GROUPS, 8
.set ENTRY, 12
.set PATCH_END, 16

.macro dense_word x, weights, mixed, low
    smlad \mixed, \x, \weights, \mixed
    sxtb16 \weights, \weights
    smlad \low, \x, \weights, \low
.endm

.macro dense_pair mixed, low
    ldm r1!, {r6-r9}
    dense_word r2, r6, \mixed, \low
    dense_word r3, r7, \mixed, \low
    dense_word r4, r8, \mixed, \low
    dense_word r5, r9, \mixed, \low
.endm

    push {r4-r11, lr}
    ldm r0, {r0-r4}
    add r5, r0, r4, lsl #4
    subs r4, #1
    and r4, #UNROLL - 1
    adds r4, #1
    adr.w r6, 3f
    movw r7, #:lower16:((3f - 2f) / UNROLL)
    mls r4, r4, r7, r6
    orr r4, #1
    push {r0, r2-r5}

1:  .irp sum, r10, r11, r12, lr
        mov \sum, #0
    .endr
    ldr pc, [sp, #ENTRY]
2:  .rept UNROLL
        ldm r0!, {r2-r5}
        dense_pair r10, r11
        dense_pair r12, lr
    .endr
3:  ldr r2, [sp, #PATCH_END]
    cmp r0, r2
    bne.w 2b

    ldm sp, {r0, r2, r3}
    ldm r2, {r4-r7}
    sub r10, r11
    sub r12, lr
    add r10, r4, r10, asr #8
    add r11, r5
    add r12, r6, r12, asr #8
    add lr, r7
    stm r2!, {r10-r12, lr}
    subs r3, #1
    strd r2, r3, [sp, #TOTALS_AT]
    bne 1b
    add sp, #20
    pop {r4-r11, pc}

.purgem dense_word
.purgem dense_pair
