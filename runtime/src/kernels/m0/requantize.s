@ Applies an ExactRescale to each of a row of sums. r0 points at: sums, rescales, output, their count, the zero point.
@
@ With x = 2¹⁶·xh + xl for a signed xl, and multiplier = 2¹⁶·mh + ml, each product fits in a word, and
@   round(x·multiplier / 2³¹) = 2·xh·mh + round(((xl·ml >> 16) + xl·mh + xh·ml) / 2¹⁵).
@
@ r0 sums   r1 rescales   r2 output   r3 x, then the activation   r4-r7 parts   r12 end of the output
@ lr the least x that needs a product

    push {r4-r7, lr}
    ldm r0, {r0-r4}
    adds r3, r2
    mov r12, r3
    cmp r4, #0
    beq 1f
    movs r4, #1
    lsls r4, r4, #31
1:  mov lr, r4

2:  ldm r0!, {r3}
    ldm r1!, {r4, r5}
    adds r3, r4
    cmp r3, lr
    blt 4f
    @ r4 xl   r3 xh   r6 ml   r5 mh   r7 the middle products
    sxth r4, r3
    subs r3, r4
    asrs r3, r3, #16
    uxth r6, r5
    asrs r5, r5, #16
    movs r7, r4
    muls r7, r6, r7
    asrs r7, r7, #16
    muls r6, r3, r6
    adds r7, r6
    @ x has the sign of 2¹⁶·xh + xl.
    lsls r6, r3, #16
    adds r6, r4
    asrs r6, r6, #31
    muls r4, r5, r4
    adds r7, r4
    muls r3, r5, r3
    adds r3, r3
    asrs r7, r7, #15
    adcs r3, r7
    ldm r1!, {r4, r5}
    adds r3, r6
    adds r3, r4
    asrs r3, r5
    cmp r3, #255
    bhi 5f
3:  strb r3, [r2]
    adds r2, #1
    cmp r2, r12
    bne 2b
    pop {r4-r7, pc}

4:  adds r1, #8
    movs r3, #0
    strb r3, [r2]
    adds r2, #1
    cmp r2, r12
    bne 2b
    pop {r4-r7, pc}

5:  mvns r3, r3
    asrs r3, r3, #31
    b 3b
