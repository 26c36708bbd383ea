@ Depthwise convolution of 3 × 3 along one row, at a horizontal STRIDE of 1 or 2. r0: &SlidingRow.
@
@ One channel at a time has its weights in registers. Each column of three activations is loaded once, and
@ adds to every output whose window has it. Parameters for each channel, 8 words:
@   256·multiplier, zero point, bias, or with EXACT multiplier, offset, 2·bias,
@   the halfwords of the upper two rows for each column, those of the third row for the left and middle
@   columns, and a word of (shift, the third row's right weight). With EXACT, the weights are doubled.
@
@ r0 input   r1 run_pitch   r2 tap   r3 a column's upper two activations   r4 its third   r5 bias   r6-r10 weights
@ r11 a finished sum   lr a sum of one column   r12 a sum of two columns, or at stride 2 the output

.set UNROLL, 8 / STRIDE
.set PARAMS, 8
.set END, 12
.set ROW_BYTES, 16
.set PARAMS_END, 20
.set DST_OFFSET, 24
.set ENTRY, 28

.macro sliding_load
    ldrb r3, [r0]
    ldrb r11, [r0, r1]
    ldrb r4, [r0, r1, lsl #1]
    add r0, r2
    orr r3, r3, r11, lsl #16
.endm

.macro sliding_left
    smlad lr, r3, r6, r5
    smlabb lr, r4, r9, lr
.endm

.macro sliding_middle sum
    smlad \sum, r3, r7, lr
    smlabt \sum, r4, r9, \sum
.endm

.macro sliding_right sum
    smlad r11, r3, r8, \sum
    smlabt r11, r4, r10, r11
.endm

    push {r4-r11, lr}
    ldm r0, {r0-r7}
    @ Outputs lie at a fixed offset from the input: at stride 1 from the column after their window.
    subs r6, r0
    .if STRIDE == 1
        sub r6, r2
        sub r6, r6, r2, lsl #1
    .endif
    subs r7, #1
    and r7, #UNROLL - 1
    adds r7, #1
    adr.w r8, 3f
    movw r9, #:lower16:((3f - 2f) / UNROLL)
    mls r7, r7, r9, r8
    orr r7, #1
    push {r0-r7}
    mov r11, r3
    mov r12, r4

1:  @ A channel. r11 its parameters   r12 row_bytes
    ldm r11!, {r3-r10}
    add r12, r0
    stm sp, {r3, r4, r11, r12}
    .if STRIDE == 2
        ldr r12, [sp, #DST_OFFSET]
        add r12, r0
    .endif
    sliding_load
    sliding_left
    .if STRIDE == 1
        sliding_load
        sliding_middle r12
        sliding_left
    .endif
    ldr pc, [sp, #ENTRY]
2:  .rept UNROLL
        sliding_load
        .if STRIDE == 1
            sliding_right r12
            sliding_middle r12
        .else
            sliding_middle lr
            sliding_load
            sliding_right lr
        .endif
        sliding_left
        ldrd r3, r4, [sp]
        requantize r11, r3, r4, r10, r4
        .if STRIDE == 1
            ldr r3, [sp, #DST_OFFSET]
            strb r11, [r0, r3]
        .else
            strb r11, [r12]
            add r12, r2
        .endif
    .endr
3:  ldr r3, [sp, #END]
    cmp r0, r3
    bne.w 2b

    ldr r11, [sp, #PARAMS]
    ldr r12, [sp, #ROW_BYTES]
    ldr r3, [sp, #PARAMS_END]
    sub r0, r12
    adds r0, #1
    cmp r11, r3
    bne 1b
    add sp, #32
    pop {r4-r11, pc}

.purgem sliding_load
.purgem sliding_left
.purgem sliding_middle
.purgem sliding_right
