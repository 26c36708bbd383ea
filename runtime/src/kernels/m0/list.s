@ Lists a window's activations that are not 0, as portable/sparse.rs lays them out, and returns their total.
@ r0 points at: the window, the list, its runs, the bytes of each, and those between two.
@
@ r0 input   r1 list   r2 an entry   r3 2¹⁶ times its offset   r4 the step of that   r5 total
@ r6 the greatest total within this segment   r7 end of the run. The stack holds the last three arguments.

    push {r4-r7, lr}
    ldm r0, {r0-r4}
    push {r2-r4}
    movs r3, #0
    movs r4, #8
    lsls r4, r4, #16
    movs r5, #0
    movs r6, #0
1:  ldr r7, [sp, #4]
    adds r7, r0
2:  .irp lane, 0, 1, 2, 3
        ldrb r2, [r0, #\lane]
        cmp r2, #0
        beq 4f
        adds r5, r2
        cmp r5, r6
        bhi 1\lane\()f
        adds r2, r3
2\lane: stm r1!, {r2}
4:      adds r3, r4
    .endr
    adds r0, #4
    cmp r0, r7
    bne 2b
    ldr r2, [sp, #8]
    adds r0, r2
    pop {r2}
    subs r2, #1
    push {r2}
    bne 1b

    mvns r2, r2
    lsls r2, r2, #16
    str r2, [r1]
    movs r0, r5
    add sp, #12
    pop {r4-r7, pc}

    @ A segment starts, and its activations may total 257. Less 2¹⁶, the negated offset is the inverted one.
    .irp lane, 0, 1, 2, 3
1\lane: subs r2, r3
        lsrs r6, r4, #3
        subs r2, r6
        uxtb r6, r2
        subs r6, r5, r6
        adds r6, #255
        adds r6, #2
        b 2\lane\()b
    .endr
