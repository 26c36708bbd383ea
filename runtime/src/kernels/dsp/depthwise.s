@ Depthwise convolution of one row, four channels at a time. r0: &DepthwiseRow.
@
@ Taps go in pairs, so that one SMLAD serves two taps of a channel. Parameters for each four channels:
@   4 biases, 4 weights of the window's first tap,
@   for each further pair of taps: their 2 offsets in the window, and 4 words of (first, second) weights,
@   4 multipliers times 256 or, with EXACT, each channel's multiplier, offset and shift.
@ With EXACT, the weights and biases are doubled. A round is two pairs. The host fills the last with zero weights.
@
@ r0 input   r1 parameters   r2 rounds left   r3-r5 activations   r6-r9 weights   r10-r12, lr sums

.set DST, 4
.set DST_END, 12
.set SRC_SKIP, 20
.set COLS, 32
.set CHANNEL_BYTES, 36

.macro depthwise_pair
    ldm r1!, {r3, r4, r6-r9}
    ldr r3, [r0, r3]
    ldr r4, [r0, r4]
    pkhbt r5, r3, r4, lsl #16
    pkhtb r4, r4, r3, asr #16
    uxtb16 r3, r5
    smlad r10, r3, r6, r10
    uxtb16 r3, r5, ror #8
    smlad r11, r3, r7, r11
    uxtb16 r3, r4
    smlad r12, r3, r8, r12
    uxtb16 r3, r4, ror #8
    smlad lr, r3, r9, lr
.endm

    push {r4-r11, lr}
    ldm r0, {r0-r8}
    mov r9, r3
    push {r0-r9}
    mov r2, r0
    mov r0, r4
    mov r5, r3
    mov r3, r1
    mov r1, r7
1:  @ A pixel. r3 output   r5 channel_bytes
    add r5, r3
    str r3, [sp, #DST]
    str r5, [sp, #DST_END]
2:  @ Four channels.
    ldm r1!, {r3-r10}
    ldr r11, [r0]
    uxtb16 r12, r11
    uxtb16 lr, r11, ror #8
    smlabb r11, lr, r8, r4
    smlatb lr, lr, r10, r6
    smlabb r10, r12, r7, r3
    smlatb r12, r12, r9, r5
3:  depthwise_pair
    depthwise_pair
    subs r2, #1
    bne 3b

    ldm sp, {r2-r5}
    .if EXACT
        .irp sum, r10, r11, r12, lr
            ldm r1!, {r6-r8}
            requantize \sum, r6, r7, r8, r7
        .endr
    .else
        ldm r1!, {r6-r9}
        requantize r10, r6, r4
        requantize r11, r7, r4
        requantize r12, r8, r4
        requantize lr, r9, r4
    .endif
    strb r11, [r3, #1]
    strb r12, [r3, #2]
    strb lr, [r3, #3]
    strb r10, [r3], #4
    str r3, [sp, #DST]
    adds r0, #4
    cmp r3, r5
    bne 2b

    add r4, sp, #SRC_SKIP
    ldm r4, {r4-r7}
    add r0, r4
    add r3, r5
    mov r1, r6
    ldr r5, [sp, #CHANNEL_BYTES]
    subs r7, #1
    str r7, [sp, #COLS]
    bne 1b
    add sp, #40
    pop {r4-r11, pc}

.purgem depthwise_pair
