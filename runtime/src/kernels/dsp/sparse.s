@ Convolution of one row that skips activations of 0, a pixel and eight channels at a time. r0: &SparseRow.
@
@ A pixel's window first becomes a list: a 0, then `2048·(k − the k before) + activation` for each other
@ activation. It is read from its end, so that each entry gives the distance to the next entry's weights.
@
@ A word holds four channels' weights plus 128, as bytes. UMLAL by an activation adds to a whole sum
@ Σ₀ + 2⁸·Σ₁ + 2¹⁶·Σ₂ + 2²⁴·Σ₃, and after a mask to an inner sum Σ₂ + 2²⁴·Σ₁. Their start values take the 128s out,
@ and add 2²³ to keep the low 24 bits positive. The host proves that |Σ₀| and |Σ₂| are below 2²³.
@ The channels then come out as Σ₀ + 2²³, Σ₁, Σ₂ + 2²³ and Σ₃ − 2¹⁵, which their biases make up for.
@
@ Parameters for each eight channels. A run is padded to a multiple of 4:
@   2 words of weights for each k, from the last to the first,
@   then for each channel (bias, 256·multiplier), or with EXACT (2·bias, multiplier, offset, shift)
@
@ r0 list   r1 parameters   r2 activation   r3 mask   r4, r5 weights
@ r6-r9 and r10-r12, lr: each word's whole sum and inner sum, as pairs of (low, high)

.set UNROLL, 8
.set ENTRY, 28
.set DST_END, 32
.set DST, 36
.set ZERO_POINT, 40
.set LIST, 44
.set SRC, 48
.set DST_SKIP, 68
.set CHANNEL_BYTES, 72
.set PARAMS, 76
.set COLS, 80

@ Sets Z at the end of the list, where r1 has passed the weights.
.macro sparse_next
    ldr r4, [r1]
    ldr r5, [r1, #4]
    ldr r2, [r0, #-4]!
    add r1, r1, r2, lsr #8
    ands r2, r2, #255
.endm

.macro sparse_word weights, low, high, inner_low, inner_high
    umlal \low, \high, r2, \weights
    and \weights, r3, \weights, ror #16
    umlal \inner_low, \inner_high, r2, \weights
.endm

.macro sparse_multiply
    sparse_word r4, r6, r7, r8, r9
    sparse_word r5, r10, r11, r12, lr
.endm

@ Splits a sum of 64 bits after its low 24.
.macro sparse_split low, high
    lsl \high, \high, #8
    orr \high, \high, \low, lsr #24
    bic \low, \low, #0xff000000
.endm

@ r0 output   r3 zero point, unless EXACT
.macro sparse_store low, high, inner_low, inner_high
    sparse_split \inner_low, \inner_high
    mvn r2, #255
    smlal \low, \high, \inner_high, r2
    lsls r2, r2, #8
    smlal \low, \high, \inner_low, r2
    sparse_split \low, \high
    .irp sum, \low, \inner_high, \inner_low, \high
        .if EXACT
            ldm r1!, {r2-r5}
            add \sum, r2, \sum, lsl #1
            requantize \sum, r3, r4, r5, r4
        .else
            ldm r1!, {r4, r5}
            add \sum, r4
            requantize \sum, r5, r3
        .endif
        strb \sum, [r0], #1
    .endr
.endm

    push {r4-r11, lr}
    ldm r0, {r0-r11}
    push {r0-r11}
    sub sp, #DST

1:  @ List a pixel. r0 list   r1 input   r2 runs left   r3 words left   r4 a word   r5 its k less the last listed k
    @ r8 the activations' total   r9 0   r10 run_words   r11 run_skip   r12 the first entry
    add r0, sp, #LIST
    ldm r0, {r0-r2, r10-r12}
    add r12, r1
    str r12, [sp, #SRC]
    mov r8, #0
    mov r9, #0
    str r9, [r0], #4
    mov r12, r0
    movs r5, #1
2:  mov r3, r10
3:  ldr r4, [r1], #4
    cbz r4, 9f
    usada8 r8, r4, r9, r8
    .irp lane, 0, 1, 2, 3
        ubfx r7, r4, #8 * \lane, #8
        cbz r7, 4f
        .if \lane
            adds r5, #\lane
        .endif
        add r7, r7, r5, lsl #11
        str r7, [r0], #4
        mov r5, #-\lane
4:
    .endr
9:  adds r5, #4
    subs r3, #1
    bne 3b
    add r1, r11
    subs r2, #1
    bne 2b

    @ Enter the loop so that the list's end meets its test.
    sub r12, r0, r12
    ubfx r12, r12, #2, #3
    adr.w r10, 7f
    movw r2, #:lower16:((8f - 6f) / UNROLL)
    mls r10, r12, r2, r10
    orr r10, #1
    @ What each group starts from: the list's end, its weights' offset, the mask, and the two sums.
    subs r2, r5, #1
    lsls r2, r2, #3
    sub r4, r9, r8, lsl #7
    mov r6, #1 << 23
    movs r7, #0
    mov r8, r6
    mov r3, #0x01010101
    smlal r6, r7, r4, r3
    bfc r3, #8, #16
    smlal r8, r9, r4, r3
    rsb r3, r3, r3, lsl #8
    ldr r11, [sp, #DST]
    ldr r12, [sp, #CHANNEL_BYTES]
    ldr r1, [sp, #PARAMS]
    add r11, r12
    stm sp, {r0, r2, r3, r6-r11}

5:  @ Eight channels.
    ldm sp, {r0, r2, r3, r6-r9}
    add r1, r2
    mov r10, r6
    mov r11, r7
    mov r12, r8
    mov lr, r9
    ldr pc, [sp, #ENTRY]
6:  .rept UNROLL - 1
        sparse_multiply
        sparse_next
    .endr
    sparse_multiply
7:  sparse_next
8:  bne 6b

    ldr r0, [sp, #DST]
    .if !EXACT
        ldr r3, [sp, #ZERO_POINT]
    .endif
    sparse_store r6, r7, r8, r9
    ldr r6, [sp, #DST_END]
    cmp r0, r6
    beq 9f
    sparse_store r10, r11, r12, lr
    str r0, [sp, #DST]
    cmp r0, r6
    bne 5b

9:  ldr r1, [sp, #DST_SKIP]
    ldr r2, [sp, #COLS]
    add r0, r1
    subs r2, #1
    str r0, [sp, #DST]
    str r2, [sp, #COLS]
    bne 1b
    add sp, #COLS + 4
    pop {r4-r11, pc}

.purgem sparse_next
.purgem sparse_word
.purgem sparse_multiply
.purgem sparse_split
.purgem sparse_store
