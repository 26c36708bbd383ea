@ Convolution of `tiles` tiles of PIXELS adjacent pixels, two channels A and B at a time. r0: &ConvRow.
@
@ A halfword of weights holds 256·A + B. SMLAD on it sums 256·ΣA + ΣB, and SMLAD on its sign-extended
@ low byte sums ΣB, so their difference is 256·ΣA. The host proves that this fits: |ΣA + bias| < 2²³.
@
@ Parameters for each two channels. A run is padded to whole groups of 4 k:
@   even and odd weights of the first group, 256·biasA + biasB, biasB,
@   even and odd weights of each further group, multiplierA, 256·multiplierB
@ With EXACT, the last two words are instead the multiplier, offset and shift of A, and then of B.
@ The patch holds, for each group, the pixels' even words and then their odd words.
@
@ r0 patch   r1 parameters   r2 end of the patch   r3-r5 activations   r6, r7 weights
@ r8-r10 the pixels' mixed sums   r11, r12, lr their sums of B. With two pixels, r8 holds activations.

.set DST, 0
.set DST_END, 12
.set SRC, 16
.set PATCH, 24
.set PARAMS, 40
.set TILES, 44
.set ENTRY, 48
.set CHANNEL_BYTES, 52

.macro conv_widen even, odd
    uxtb16 \even, \odd
    uxtb16 \odd, \odd, ror #8
.endm

@ The last pixel's sums come last, so that they can start out as the biases of all.
.macro conv_multiply weights, x0, x1, x2, mixed0=r8, mixed1=r9, low0=r11, low1=r12
    .if PIXELS > 2
        smlad r8, \x0, \weights, \mixed0
    .endif
    .if PIXELS > 1
        smlad r9, \x1, \weights, \mixed1
    .endif
    smlad r10, \x2, \weights, r10
    sxtb16 \weights, \weights
    .if PIXELS > 2
        smlad r11, \x0, \weights, \low0
    .endif
    .if PIXELS > 1
        smlad r12, \x1, \weights, \low1
    .endif
    smlad lr, \x2, \weights, lr
.endm

.macro conv_group starts:vararg
    .if PIXELS == 3
        ldm r0!, {r3-r5}
        conv_multiply r6, r3, r4, r5, \starts
        ldm r0!, {r3-r5}
        conv_multiply r7, r3, r4, r5
    .elseif PIXELS == 2
        ldm r0!, {r3-r5, r8}
        conv_multiply r6, none, r3, r4, \starts
        conv_multiply r7, none, r5, r8
    .else
        ldm r0!, {r3, r4}
        conv_multiply r6, none, none, r3
        conv_multiply r7, none, none, r4
    .endif
.endm

@ r0 output   r3 dst_col   r4 zero point   r6, r7 multipliers. With EXACT, r5-r7 hold one channel's parameters.
.macro conv_finish_a mixed, low, address:vararg
    sub \mixed, \mixed, \low
    .if EXACT
        asr \mixed, \mixed, #7
        requantize \mixed, r5, r6, r7, r4
    .else
        requantize \mixed, r6, r4
    .endif
.endm

.macro conv_finish_b mixed, low, address:vararg
    .if EXACT
        add \low, \low
        requantize \low, r5, r6, r7, r4
    .else
        requantize \low, r7, r4
    .endif
    orr \mixed, \mixed, \low, lsl #8
    strh \mixed, \address
.endm

.macro conv_each_pixel finish
    .if PIXELS == 3
        \finish r10, lr, [r0, r3, lsl #1]
        \finish r9, r12, [r0, r3]
        \finish r8, r11, [r0], #2
    .elseif PIXELS == 2
        \finish r10, lr, [r0, r3]
        \finish r9, r12, [r0], #2
    .else
        \finish r10, lr, [r0], #2
    .endif
.endm

    push {r3-r11, lr}
    ldm r0, {r0-r12}
    mov lr, r3
    push {r0-r12, lr}
    sub r12, #1
    and r12, #UNROLL - 1
    adr.w r0, 6f
    movw r1, #:lower16:((6f - 5f) / UNROLL)
    mls r0, r1, r12, r0
    orr r0, #1
    str r0, [sp, #ENTRY]

1:  @ Gather a tile. r0 input   r1 src_col   r2 patch   r3 runs   r4 words left   r11 run_words   r12 run_skip
    add r0, sp, #SRC
    ldm r0, {r0-r3, r11, r12}
    movs r4, #PIXELS
    mla r4, r4, r1, r0
    str r4, [sp, #SRC]
2:  mov r4, r11
3:  .if PIXELS == 3
        ldr r9, [r0, r1]
        ldr r10, [r0, r1, lsl #1]
        ldr r8, [r0], #4
        conv_widen r5, r8
        conv_widen r6, r9
        conv_widen r7, r10
        stm r2!, {r5-r10}
    .elseif PIXELS == 2
        ldr r8, [r0, r1]
        ldr r7, [r0], #4
        conv_widen r5, r7
        conv_widen r6, r8
        stm r2!, {r5-r8}
    .else
        ldr r6, [r0], #4
        conv_widen r5, r6
        stm r2!, {r5, r6}
    .endif
    subs r4, #1
    bne 3b
    add r0, r12
    subs r3, #1
    bne 2b

    ldr r0, [sp, #DST]
    ldr r3, [sp, #CHANNEL_BYTES]
    ldr r1, [sp, #PARAMS]
    add r3, r0
    str r3, [sp, #DST_END]
4:  @ Two channels.
    ldr r0, [sp, #PATCH]
    ldm r1!, {r6, r7, r10, lr}
    conv_group r10, r10, lr, lr
    ldr pc, [sp, #ENTRY]
5:  .rept UNROLL
        ldm r1!, {r6, r7}
        conv_group
    .endr
6:  cmp r0, r2
    bne.w 5b

    .if EXACT
        ldm r1!, {r5-r7}
        conv_each_pixel conv_finish_a
        ldm r1!, {r5-r7}
        ldrd r0, r3, [sp]
        conv_each_pixel conv_finish_b
        ldr r5, [sp, #DST_END]
    .else
        ldm r1!, {r6, r7}
        ldm sp, {r0, r3-r5}
        conv_each_pixel conv_finish_a
        conv_each_pixel conv_finish_b
    .endif
    str r0, [sp, #DST]
    cmp r0, r5
    bne 4b

    ldr r1, [sp, #CHANNEL_BYTES]
    ldr r2, [sp, #TILES]
    subs r0, r1
    movs r1, #PIXELS
    mla r0, r1, r3, r0
    subs r2, #1
    str r0, [sp, #DST]
    str r2, [sp, #TILES]
    bne 1b
    add sp, #56
    pop {r3-r11, pc}

.purgem conv_widen
.purgem conv_multiply
.purgem conv_group
.purgem conv_finish_a
.purgem conv_finish_b
.purgem conv_each_pixel
