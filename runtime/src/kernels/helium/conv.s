@ Convolution of `tiles` tiles of PIXELS adjacent pixels, four channels at a time. r0: &ConvRow.
@ With DENSE, the products are added to sums instead, and there are only weights.
@
@ VMLADAVA wants both operands signed, so each window is gathered less 128, and the bias makes up for it.
@ Parameters for each four channels:
@   4 biases, each channel's 16 weights for each block of 16 k, then as requantize.s reads them
@
@ r0, r2, r4, r6 the first pixel's sums   r8, r10, r12, lr the second's   r3, r5 their patches   r11 end of the first
@ r1 parameters   r7 output   r9 entry   q0, q1 activations   q2 weights

.set UNROLL, 8 / PIXELS
.set DST_END, 12
.set SRC, 20
.set TILES, 28
.set PARAMS, 48
.set CHANNEL_BYTES, 52
.set ENTRY, 56

.macro conv_gather src, patch
    vldrb.u8 q0, [\src], #16
    veor q0, q0, q2
    vstrb.8 q0, [\patch], #16
.endm

.macro conv_channel first, second
    vldrb.u8 q2, [r1], #16
    vmladava.s8 \first, q0, q2
    .if PIXELS == 2
        vmladava.s8 \second, q1, q2
    .endif
.endm

.macro conv_store sums, address:vararg
    vqmovunb.s32 \sums, \sums
    vqmovnb.u16 \sums, \sums
    vstrb.32 \sums, \address
.endm

    push {r3-r11, lr}
    ldm r0, {r0-r12}
    sub sp, #4
    lsl lr, r3, #2 * DENSE
    push {r0-r12, lr}
    @ A patch has one vector to spare, so this is its number of blocks less 1.
    subs r4, r2
    subs r4, #32
    ubfx r4, r4, #4, #4 - PIXELS
    adds r4, #1
    adr.w r0, 6f
    movw r1, #:lower16:((6f - 5f) / UNROLL)
    mls r0, r1, r4, r0
    orr r0, #1
    str r0, [sp, #ENTRY]

1:  @ Gather a tile. r2, r4 patches   r5 input   r8 src_col   r9 runs left   r10 run_len   r11 run_pitch   r12 its vectors
    ldm sp, {r0-r11}
    add r1, r5, r8, lsl #PIXELS - 1
    add r0, r6, r0, lsl #PIXELS - 1
    subs r7, #1
    strd r1, r0, [sp, #SRC]
    str r7, [sp, #TILES]
    mov r7, r6
    vmov.i8 q2, #128
    add r12, r10, #15
    lsr r12, r12, #4
2:  mov r0, r5
    mov r1, r2
    .if PIXELS == 2
        add r3, r5, r8
        mov r6, r4
        add r4, r10
    .endif
    dls lr, r12
3:  conv_gather r0, r1
    .if PIXELS == 2
        conv_gather r3, r6
    .endif
    le lr, 3b
    add r5, r11
    add r2, r10
    subs r9, #1
    bne 2b

    add r0, sp, #PARAMS
    ldm r0, {r1, r4, r9}
    add r4, r7
    str r4, [sp, #DST_END]
    ldm sp, {r0, r2-r5}
    sub r11, r5, #16
4:  @ Four channels.
    .if DENSE
        ldm r7, {r0, r2, r4, r6}
    .else
        .if PIXELS == 2
            ldm r1, {r8, r10, r12, lr}
        .endif
        ldm r1!, {r0, r2, r4, r6}
    .endif
    bx r9
5:  .rept UNROLL
        vldrb.u8 q0, [r3], #16
        .if PIXELS == 2
            vldrb.u8 q1, [r5], #16
        .endif
        conv_channel r0, r8
        conv_channel r2, r10
        conv_channel r4, r12
        conv_channel r6, lr
    .endr
6:  cmp r3, r11
    bne.w 5b

    .if DENSE
        stm r7!, {r0, r2, r4, r6}
        ldm sp, {r0, r2-r4}
    .else
        vmov q0[2], q0[0], r0, r4
        vmov q0[3], q0[1], r2, r6
        @ r0 dst_col   r2 zero point   r4 end of the first pixel
        ldm sp, {r0, r2-r5}
        .if PIXELS == 2
            vmov q1[2], q1[0], r8, r12
            vmov q1[3], q1[1], r10, lr
            requantize r1, r2, q0, q1
            add r0, r7
            conv_store q1, [r0]
        .else
            requantize r1, r2, q0
        .endif
        conv_store q0, [r7], #4
    .endif
    cmp r7, r4
    bne 4b

    ldr r0, [sp, #TILES]
    cmp r0, #0
    bne 1b
    add sp, #60
    pop {r3-r11, pc}

.purgem conv_gather
.purgem conv_channel
.purgem conv_store
