@ The 16 dot products of Winograd F(2×2, 3×3), which both forms of winograd_multiply.s share. r0: &WinogradTile.
@
@ The dot product uses every register. So the word before each position in the patch holds the address to go on from,
@ and sums are not cleared between positions: running totals go on the stack. A call only writes those 16 words.
@ The caller writes its own address after the last position, and jumps through the first word.

.set UNROLL, 16

@ One step of a dot product on halfword weights: 8 k for 4 channels.
@ Each channel in turn has 4 words: even and odd for the first 4 k, then for the next 4.
@
@ r0 activations   r1 weights   r2-r5 activations   r6-r9 weights   r10-r12, lr sums
.macro winograd_step
    ldm r0!, {r2-r5}
    .irp sum, r10, r11, r12, lr
        ldm r1!, {r6-r9}
        smlad \sum, r2, r6, \sum
        smlad \sum, r3, r7, \sum
        smlad \sum, r4, r8, \sum
        smlad \sum, r5, r9, \sum
    .endr
.endm

    ldrd r0, r1, [r0, #24]
    lsrs r2, r1, #4
    adr.w r3, 3f
    movw r12, #:lower16:((3f - 2f) / UNROLL)
    mls r3, r2, r12, r3
    orr r3, #1
    movs r2, #16
1:  str r3, [r0]
    add r0, r1
    subs r2, #1
    bne 1b
    bx lr

2:  .rept UNROLL
        winograd_step
    .endr
3:  push {r10-r12, lr}
    ldr pc, [r0], #4

.purgem winograd_step
