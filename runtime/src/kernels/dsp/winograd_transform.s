@ The input transform of Winograd F(2×2, 3×3): 4 × 4 pixels become 16 positions. r0: &WinogradTile.
@
@ Along each axis, d₀..d₃ become (d₂ − d₁, d₀ − d₂, d₁ + d₂, d₃ − d₁). A position in the patch is
@ one word that winograd_dot.s fills, then the even and odd words of every four channels.
@
@ Registers come in (even, odd) pairs: d₀ r6, r7   d₁ r12, lr   d₂ r4, r5   d₃ r10, r11. Results: r4-r11.

.set PATCH, 0
.set SRC, 8

.macro winograd_butterfly
    ssub16 r6, r6, r4
    ssub16 r7, r7, r5
    sadd16 r8, r12, r4
    sadd16 r9, lr, r5
    ssub16 r4, r4, r12
    ssub16 r5, r5, lr
    ssub16 r10, r10, r12
    ssub16 r11, r11, lr
.endm

.macro winograd_load even, odd, place:vararg
    ldr \odd, \place
    uxtb16 \even, \odd
    uxtb16 \odd, \odd, ror #8
.endm

    push {r4-r11, lr}
    adds r0, #24
    ldm r0, {r0-r4}
    adds r0, #4
    add r5, r2, r3
    @ The stack holds: patch, position_bytes, input, tap, src_row, end of the first pixel.
    push {r0-r5}

1:  @ Four channels. Transform each row onto the stack: r0 input   r1 tap   r2 src_row   r3 3·tap
    add r0, sp, #SRC
    ldm r0, {r0-r2}
    add r3, r1, r1, lsl #1
    .rept 4
        winograd_load r6, r7, [r0]
        winograd_load r12, lr, [r0, r1]
        winograd_load r4, r5, [r0, r1, lsl #1]
        winograd_load r10, r11, [r0, r3]
        winograd_butterfly
        push {r4-r11}
        add r0, r2
    .endr

    @ Then each column into the patch: r0 its first position   r1 position_bytes
    ldrd r0, r1, [sp, #128 + PATCH]
    .irp column, 0, 8, 16, 24
        ldrd r6, r7, [sp, #96 + \column]
        ldrd r12, lr, [sp, #64 + \column]
        ldrd r4, r5, [sp, #32 + \column]
        ldrd r10, r11, [sp, #\column]
        winograd_butterfly
        strd r4, r5, [r0]
        add r2, r0, r1, lsl #2
        strd r6, r7, [r2]
        add r3, r0, r1, lsl #3
        strd r8, r9, [r3]
        add r2, r2, r1, lsl #3
        strd r10, r11, [r2]
        add r0, r1
    .endr
    add sp, #128

    pop {r0-r5}
    adds r0, #8
    adds r2, #4
    push {r0-r5}
    cmp r2, r5
    bne 1b
    add sp, #24
    pop {r4-r11, pc}

.purgem winograd_butterfly
.purgem winograd_load
