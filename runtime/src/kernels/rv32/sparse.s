# Eight channels' sums over a list of activations, as portable/sparse.rs lays out both.
#
# `even` and `odd` hold a segment's fields for four channels. The odd bytes are not masked, so their fields
# also take the upper even byte's product, 8 bits up.

.macro sparse_multiply offset, even, odd
    lw {word}, \offset({address})
    srli \odd, {word}, 8
    and \even, {word}, {mask}
    mul \even, \even, {activation}
    mul \odd, \odd, {activation}
.endm

.macro sparse_accumulate offset, even, odd
    sparse_multiply \offset, {word}, {spare}
    add \even, \even, {word}
    add \odd, \odd, {spare}
.endm

.macro sparse_add_fields fields, lower, upper
    srli {spare}, \fields, 16
    add \lower, \lower, \fields
    add \upper, \upper, {spare}
.endm

.macro sparse_add_segment even, odd, first, second, third, fourth
    sparse_add_fields \even, \first, \second
    slli {spare}, {spare}, 8
    sub \odd, \odd, {spare}
    sparse_add_fields \odd, \third, \fourth
.endm

# Goes on to the next entry, whose offset is negative if it starts a segment.
.macro sparse_next
    lh {address}, 6({entry})
    addi {entry}, {entry}, 4
.endm

    lhu {activation}, 0({entry})
    lh {address}, 2({entry})
    beqz {activation}, 4f
1:  # A segment. Its first products need no addition.
    not {address}, {address}
    add {address}, {address}, {weights}
    sparse_multiply 0, {even0}, {odd0}
    sparse_multiply 4, {even1}, {odd1}
    sparse_next
    bltz {address}, 3f
2:  lhu {activation}, 0({entry})
    add {address}, {address}, {weights}
    sparse_accumulate 0, {even0}, {odd0}
    sparse_accumulate 4, {even1}, {odd1}
    sparse_next
    bgez {address}, 2b
3:  sparse_add_segment {even0}, {odd0}, {sum0}, {sum1}, {sum2}, {sum3}
    sparse_add_segment {even1}, {odd1}, {sum4}, {sum5}, {sum6}, {sum7}
    lhu {activation}, 0({entry})
    bnez {activation}, 1b
4:

.purgem sparse_multiply
.purgem sparse_accumulate
.purgem sparse_add_fields
.purgem sparse_add_segment
.purgem sparse_next
