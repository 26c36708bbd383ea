@ Turns a row of sums into activations, four at a time. r0: &RescaleRow.
@
@ r0 sums   r1 (bias, multiplier) pairs   r2 output   r3 words left   r4 zero point   r5, r6 sums   r7-r10 their pairs

.macro rescale_one sum, bias, multiplier
    add \sum, \bias
    lsl \multiplier, \multiplier, #8
    smmlar \sum, \sum, \multiplier, r4
    usat \sum, #8, \sum
    strb \sum, [r2], #1
.endm

    push {r4-r10, lr}
    ldm r0, {r0-r4}
1:  .rept 2
        ldm r0!, {r5, r6}
        ldm r1!, {r7-r10}
        rescale_one r5, r7, r8
        rescale_one r6, r9, r10
    .endr
    subs r3, #1
    bne 1b
    pop {r4-r10, pc}

.purgem rescale_one
