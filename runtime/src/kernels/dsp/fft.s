@ The twiddled loops of the FFT in signal/spectrum.rs, one for each PART. A twiddle is (cos, sin) in halfwords.

@ Half of (re, im) times the twiddle in r11, as (re, out).
.macro fft_turn re, im, out
    ldr r11, [r1], #4
    smulwt \out, \re, r11
    smlawb \out, \im, r11, \out
    smulwb \re, \re, r11
    smulwt \im, \im, r11
    sub \re, \im
.endm

@ (a, b) becomes (a + b, a − b).
.macro fft_cross a, b
    add \a, \b
    sub \b, \a, \b, lsl #1
.endm

@ (a, b) becomes (a / 2 − b, a / 2 + b).
.macro fft_cross_halved a, b
    rsb \a, \b, \a, asr #1
    add \b, \a, \b, lsl #1
.endm

    push {r4-r11, lr}

.if PART == 0
    @ A radix-4 stage. r0 points   r1 twiddles   r2 their end   r3 the points' end
    @ In a group: r0, r3, r12, lr its quarters   r4-r11 their points
    sub r4, r2, r1
    movs r5, #12
    udiv r4, r4, r5
    push {r1, r3, r4}
1:  add r3, r0, r4, lsl #3
    add r12, r3, r4, lsl #3
    add lr, r12, r4, lsl #3
2:  ldrd r4, r10, [r3]
    fft_turn r4, r10, r5
    ldrd r6, r10, [r12]
    fft_turn r6, r10, r7
    ldrd r8, r10, [lr]
    fft_turn r8, r10, r9
    ldrd r10, r11, [r0]
    fft_cross_halved r10, r4
    fft_cross_halved r11, r5
    fft_cross r6, r8
    fft_cross r7, r9
    fft_cross r4, r6
    fft_cross r5, r7
    fft_cross r10, r9
    fft_cross r11, r8
    strd r4, r5, [r0], #8
    strd r10, r8, [r3], #8
    strd r6, r7, [r12], #8
    strd r9, r11, [lr], #8
    cmp r1, r2
    bne 2b
    mov r0, lr
    ldm sp, {r1, r3, r4}
    cmp r0, r3
    bne 1b
    add sp, #12

.else
    @ From pairs to real samples. r0 the low bin   r1 twiddles   r2 their end   r3 the high bin
1:  ldrd r4, r5, [r0]
    ldrd r6, r7, [r3]
    add r4, r6
    rsb r6, r4, r6, lsl #1
    fft_cross r5, r7
    fft_turn r5, r6, r8
    fft_cross_halved r4, r5
    fft_cross_halved r7, r8
    strd r5, r8, [r0], #8
    strd r4, r7, [r3], #-8
    cmp r1, r2
    bne 1b
.endif
    pop {r4-r11, pc}

.purgem fft_turn
.purgem fft_cross
.purgem fft_cross_halved
