@ Rescales vectors of the same four channels' sums, which have their biases, and leaves them unclamped.
@ It reads at `params` 4 multipliers times 128, or with EXACT 4 multipliers, 4 offsets and 4 negated shifts.
@ It overwrites q2 and q3. The code that includes this file purges the macro.
.macro requantize params, zero_point, vectors:vararg
    vldrw.u32 q2, [\params], #16
    .irp sums, \vectors
        .if EXACT
            vshr.s32 q3, \sums, #31
            vqrdmulh.s32 \sums, \sums, q2
            vadd.i32 \sums, \sums, q3
        .else
            vqrdmulh.s32 \sums, \sums, q2
            vadd.i32 \sums, \sums, \zero_point
        .endif
    .endr
    .if EXACT
        vldrw.u32 q2, [\params], #16
        vldrw.u32 q3, [\params], #16
        .irp sums, \vectors
            vadd.i32 \sums, \sums, q2
            vshl.s32 \sums, \sums, q3
        .endr
    .endif
.endm
