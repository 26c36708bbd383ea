@ Winograd F(2×2, 3×3) after the input transform: 16 dot products, then 2 × 2 outputs. r0: &WinogradTile.
@
@ Along each axis the host turns weights g₀..g₂ into (g₀ − g₁ + g₂, 2g₀, g₀ + g₁ + g₂, 2g₂). Products
@ a, b, c, d then give twice the outputs, a + b + c and c − a + d, so all is exact at 4 times the scale.
@
@ Parameters for each four channels: the 16 positions as in winograd_dot.s, then (4·bias, 64·multiplier) for each,
@ or with EXACT (4·bias, multiplier, offset, shift).
@
@ winograd_dot.s has linked the patch, and leaves the running totals of the 16 positions on the stack.

.set TOTALS, 256
.set DST, 0
.set ZERO_POINT, 12
.set GROUPS, 16
.set PATCH, 24

.macro winograd_total register, position, channel
    ldr \register, [sp, #16 * (15 - (\position)) + 4 * \channel]
.endm

@ Turns a row's four running totals into its two horizontal outputs. r6: the total before the row, then after.
.macro winograd_row left, right, row, channel
    winograd_total \left, 4*\row+2, \channel
    winograd_total \right, 4*\row, \channel
    winograd_total r7, 4*\row+1, \channel
    .if \row
        sub \left, r6
        sub \right, r6
    .endif
    winograd_total r6, 4*\row+3, \channel
    sub \right, r6, \right
    sub \right, r7
.endm

@ r11 multiplier   r8 zero point or offset   r10 shift
.macro winograd_store sum, place:vararg
    .if EXACT
        asr \sum, \sum, #1
    .endif
    requantize \sum, r11, r8, r10, r7
    strb \sum, \place
.endm

    push {r4-r11, lr}
    ldm r0, {r0-r7}
    push {r0-r6}
    mov r1, r5
    add r6, r6, r7, lsl #4
    adr.w r3, 4f
    orr r3, #1
    str r3, [r6]

1:  @ Four channels.
    ldr r0, [sp, #PATCH]
    .irp sum, r10, r11, r12, lr
        mov \sum, #0
    .endr
    ldr pc, [r0], #4

4:  @ r0 output   r12 dst_col   lr dst_row   r2, r3 upper outputs   r4, r5 lower outputs   r8, r9 a row
    add r0, sp, #TOTALS
    ldm r0, {r0, r12, lr}
    .irp channel, 0, 1, 2, 3
        ldm r1!, {r10, r11}
        winograd_row r4, r5, 0, \channel
        winograd_row r2, r3, 1, \channel
        winograd_row r8, r9, 2, \channel
        add r8, r10
        add r9, r10
        add r2, r4
        add r3, r5
        add r2, r8
        add r3, r9
        sub r4, r8, r4
        sub r5, r9, r5
        winograd_row r8, r9, 3, \channel
        add r4, r8
        add r5, r9
        .if EXACT
            ldm r1!, {r8, r10}
        .else
            ldr r8, [sp, #TOTALS + ZERO_POINT]
        .endif
        add r6, r0, lr
        winograd_store r5, [r6, r12]
        winograd_store r4, [r6]
        winograd_store r3, [r0, r12]
        winograd_store r2, [r0], #1
    .endr
    add sp, #TOTALS
    ldr r2, [sp, #GROUPS]
    str r0, [sp, #DST]
    subs r2, #1
    str r2, [sp, #GROUPS]
    bne 1b
    add sp, #28
    pop {r4-r11, pc}

.purgem winograd_total
.purgem winograd_row
.purgem winograd_store
