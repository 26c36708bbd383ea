@ Eight channels' sums over a list of activations, as portable/sparse.rs lays out both.
@ r0: the list   r1: the weights   r2: where the sums go   r3: their first value
@
@ r0 list   r1 0x00ff00ff   r2 activation   r3, r4 weights   r5 their odd bytes   r8 the channels' weights
@ r6, r7 and r12, lr: a segment's even and odd fields for each four channels. The stack holds where the sums go.

@ The odd bytes are not masked, so their fields also take the upper even byte's product, 8 bits up.
.macro sparse_word weights, even, odd
    lsrs r5, \weights, #8
    ands \weights, r1
    muls \weights, r2, \weights
    add \even, \weights
    muls r5, r2, r5
    add \odd, r5
.endm

@ Adds the two halves of `fields` to the next two sums at r3, and leaves the upper half in r2.
.macro sparse_add_fields fields
    ldr r4, [r3]
    ldr r5, [r3, #4]
    uxth r2, \fields
    adds r4, r2
    lsrs r2, \fields, #16
    adds r5, r2
    stm r3!, {r4, r5}
.endm

.macro sparse_add_segment
    sparse_add_fields r6
    lsls r2, r2, #8
    subs r7, r2
    sparse_add_fields r7
.endm

    push {r4-r7, lr}
    mov r4, r8
    push {r2, r4}
    mov r8, r1
    movs r4, r3
    movs r5, r3
    movs r6, r3
    stm r2!, {r3-r6}
    stm r2!, {r3-r6}
    movs r1, #255
    lsls r4, r1, #16
    orrs r1, r4
    ldm r0!, {r2}
    b 3f

2:  ldr r3, [sp]
    sparse_add_segment
    mov r6, r12
    mov r7, lr
    sparse_add_segment
    subs r0, #4
    ldm r0!, {r2}
3:  @ A segment. Its first products need no addition.
    mvns r3, r2
    lsrs r3, r3, #16
    uxtb r2, r2
    cmp r2, #0
    beq 4f
    add r3, r8
    ldr r6, [r3, #4]
    lsrs r7, r6, #8
    ands r6, r1
    muls r6, r2, r6
    muls r7, r2, r7
    mov r12, r6
    mov lr, r7
    ldr r6, [r3]
    lsrs r7, r6, #8
    ands r6, r1
    muls r6, r2, r6
    muls r7, r2, r7
1:  .rept 3
        ldm r0!, {r2}
        asrs r3, r2, #16
        bmi 2b
        uxtb r2, r2
        add r3, r8
        ldm r3, {r3, r4}
        sparse_word r3, r6, r7
        sparse_word r4, r12, lr
    .endr
    b 1b

4:  pop {r2, r4}
    mov r8, r4
    pop {r4-r7, pc}

.purgem sparse_word
.purgem sparse_add_fields
.purgem sparse_add_segment
