@ Short loops over rows, one for each PART. Structures are loaded whole into r0 and up.

.macro rows_store_bytes place
    vqshlu.s32 q0, q0, #0
    vmin.s32 q0, q0, q3
    vstrb.32 q0, [\place], #4
.endm

    push {r4-r7, lr}
    vmov.i32 q3, #255

.if PART == 0
    @ Addition. r0, r1 operands   r2 output   r3 words   r4, r5 multipliers   r6 offset
    ldm r0, {r0-r6}
    dls lr, r3
1:  vldrb.u32 q0, [r0], #4
    vldrb.u32 q1, [r1], #4
    vdup.32 q2, r4
    vmlas.u32 q0, q2, r6
    vmla.u32 q0, q1, r5
    vshr.s32 q0, q0, #16
    rows_store_bytes r2
    le lr, 1b

.elseif PART == 1
    @ Activations. r0 sums   r1 (bias, multiplier) pairs   r2 output   r3 words   r4 zero point
    ldm r0, {r0-r4}
    dls lr, r3
1:  vld20.32 {q1, q2}, [r1]
    vld21.32 {q1, q2}, [r1]!
    vldrw.u32 q0, [r0], #16
    vadd.i32 q0, q0, q1
    vshl.i32 q2, q2, #7
    vqrdmulh.s32 q0, q0, q2
    vadd.i32 q0, q0, r4
    rows_store_bytes r2
    le lr, 1b

.elseif PART == 2
    @ The larger bytes. r0, r1 operands   r2 output   r3 bytes
    dlstp.8 lr, r3
1:  vldrb.u8 q0, [r0], #16
    vldrb.u8 q1, [r1], #16
    vmax.u8 q0, q0, q1
    vstrb.8 q0, [r2], #16
    letp lr, 1b

.elseif PART == 4
    @ Addition by tables. r0, r1 operands   r2 output   r4, r5 tables   r3, r6, r7, r12 the ExactRescale
    ldm r0, {r0-r4}
    dls lr, r3
    add r5, r4, #1024
    add r6, r4, #2048
    ldm r6, {r3, r6, r7, r12}
    rsb r12, r12, #0
1:  vldrb.u32 q2, [r0], #4
    vldrw.u32 q0, [r4, q2, uxtw #2]
    vldrb.u32 q2, [r1], #4
    vldrw.u32 q1, [r5, q2, uxtw #2]
    vadd.i32 q0, q0, q1
    vadd.i32 q0, q0, r3
    vshr.s32 q1, q0, #31
    vqrdmulh.s32 q0, q0, r6
    vadd.i32 q0, q0, q1
    vadd.i32 q0, q0, r7
    vshl.s32 q0, r12
    rows_store_bytes r2
    le lr, 1b

.else
    @ Sums of pixels. r0 input   r1 pixels   r2 step   r3 sums   r4 words left   r5 a pixel
    ldm r0, {r0-r4}
1:  vldrw.u32 q0, [r3]
    mov r5, r0
    dls lr, r1
2:  vldrb.u32 q1, [r5]
    add r5, r2
    vadd.i32 q0, q0, q1
    le lr, 2b
    vstrw.32 q0, [r3], #16
    adds r0, #4
    subs r4, #1
    bne 1b
.endif
    pop {r4-r7, pc}

.purgem rows_store_bytes
