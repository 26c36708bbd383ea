@ The sums of one pixel of a depthwise convolution, four channels at a time. r0: &Depthwise.
@
@ Parameters for each four channels and each tap: the tap's offset in the window, then 4 weights of a byte each.
@ Taps go in rounds of three, and the host fills the last with zero weights.
@
@ r0 a tap   r1 parameters   r2 the weights left   r3 one of them   r6 activation   r7 end of the channels' parameters
@ r4, r5, r8, r9 sums   r12 the channels' input. The stack holds where sums go, their end, and the channels' bytes of parameters.

.macro depthwise_channel sum, lane
    ldrb r6, [r0, #\lane]
    .if \lane < 3
        sxtb r3, r2
        asrs r2, r2, #8
        muls r6, r3, r6
    .else
        muls r6, r2, r6
    .endif
    add \sum, r6
.endm

    frame_enter
    ldm r0, {r0-r4}
    mov r12, r0
    push {r2-r4}
    adds r7, r1, r4

1:  movs r4, #0
    movs r5, #0
    mov r8, r4
    mov r9, r4
2:  .rept 3
        ldm r1!, {r0, r2}
        add r0, r12
        depthwise_channel r8, 0
        depthwise_channel r9, 1
        depthwise_channel r4, 2
        depthwise_channel r5, 3
    .endr
    cmp r1, r7
    bne 2b

    movs r0, #4
    add r12, r0
    mov r2, r8
    mov r3, r9
    pop {r0, r6, r7}
    stm r0!, {r2-r5}
    push {r0, r6, r7}
    adds r7, r1
    cmp r0, r6
    bne 1b

    add sp, #12
    mov r0, r1
    frame_return

.purgem depthwise_channel
.purgem frame_enter
.purgem frame_return
