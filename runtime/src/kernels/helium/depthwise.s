@ Depthwise convolution of one row, eight channels at a time. r0: &DepthwiseRow.
@
@ Widening multiplies part even lanes from odd ones, and the narrowing moves weave them back.
@ Taps go in rounds of three, and the host fills the last with zero weights. Parameters for each eight channels:
@   4 even and 4 odd channels' biases, 8 weights for each tap, then as requantize.s reads them for the even and the odd
@
@ r0 channel's input   r1 channel's output   r2-r4 taps   r5 parameters   r6 channels left   r7 offsets
@ r8 rounds   r9 zero point   r10 input   r11 output   r12 pixels left
@ q0, q1 even and odd sums   q2 activations   q3 weights   q4 products

.set OFFSETS, 16

    push {r4-r11, lr}
    vpush {d8, d9}
    ldm r0, {r3-r12}
    push {r3-r7}
    ldm sp, {r3-r6}
1:  mov r0, r10
    mov r1, r11
2:  vldrw.u32 q0, [r5], #16
    vldrw.u32 q1, [r5], #16
    ldr r7, [sp, #OFFSETS]
    dls lr, r8
3:  ldm r7!, {r2-r4}
    .irp tap, r2, r3, r4
        add \tap, r0
        vldrb.u16 q2, [\tap]
        vldrb.s16 q3, [r5], #8
        vmullb.s16 q4, q2, q3
        vadd.i32 q0, q0, q4
        vmullt.s16 q4, q2, q3
        vadd.i32 q1, q1, q4
    .endr
    le lr, 3b

    requantize r5, r9, q0
    requantize r5, r9, q1
    vqmovunb.s32 q0, q0
    vqmovunt.s32 q0, q1
    vqmovnb.u16 q0, q0
    vctp.16 r6
    vpst
    vstrbt.16 q0, [r1], #8
    add r0, #8
    subs r6, #8
    bgt 2b

    ldm sp, {r3-r6}
    add r10, r3
    add r11, r4
    subs r12, #1
    bne 1b
    add sp, #20
    vpop {d8, d9}
    pop {r4-r11, pc}
