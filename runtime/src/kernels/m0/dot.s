@ Dot products of one patch with every channel's weights, two channels at a time. r0: &Dot.
@
@ One MULS does two multiply-adds. With activations centred on zero,
@   (a₀ + a₂·2¹⁶)(w₂ + w₀·2¹⁶) = a₀w₂ + (a₀w₀ + a₂w₂)·2¹⁶  mod 2³²,
@ and both parts fit in a signed halfword. ASRS keeps the upper, and ADCS returns what the lower borrowed.
@
@ Parameters for each two channels and each group of 4 k: the first channel's words for (0, 2) and
@ (1, 3), then the second's. A run is padded to whole groups. The bias makes up for the centring.
@
@ r0 patch   r1 weights   r2, r3 sums   r4, r5 activations   r6, r7 weights
@ r8 end of the patch   r9 its start   r10 entry   r11 where sums go   r12 their end

.set UNROLL, 16

.macro dot_channel sum
    ldm r1!, {r6, r7}
    muls r6, r4, r6
    asrs r6, r6, #16
    adcs \sum, r6
    muls r7, r5, r7
    asrs r7, r7, #16
    adcs \sum, r7
.endm

    frame_enter
    ldm r0, {r0-r4}
    mov r9, r0
    mov r11, r2
    mov r12, r3
    lsls r5, r4, #3
    adds r5, r0
    mov r8, r5
    negs r4, r4
    movs r5, #UNROLL - 1
    ands r4, r5
    movs r5, #:lower0_7:((3f - 2f) / UNROLL)
    muls r4, r5, r4
    mov r10, r4

1:  mov r0, r9
    movs r2, #0
    movs r3, #0
    @ The program counter reads as 4 ahead, which is past the NOP.
    add pc, r10
    nop
2:  .rept UNROLL
        ldm r0!, {r4, r5}
        dot_channel r2
        dot_channel r3
    .endr
3:  cmp r0, r8
    beq 4f
    b 2b
4:  mov r0, r11
    stm r0!, {r2, r3}
    mov r11, r0
    cmp r0, r12
    beq 5f
    b 1b

5:  mov r0, r1
    frame_return

.purgem dot_channel
.purgem frame_enter
.purgem frame_return
