@ Turns `sum`, which has its bias, into an activation. The code that includes this file purges the macro.
@
@ For a Rescale, `multiplier` is scaled so that the product's upper word is the output, and `offset` is the zero point.
@ With EXACT, `sum` is doubled, and the others are the fields of an ExactRescale. `spare` may be `offset`.
.macro requantize sum, multiplier, offset, shift, spare
    .if EXACT
        add \spare, \offset, \sum, asr #31
        smmlar \sum, \sum, \multiplier, \spare
        asr \sum, \sum, \shift
    .else
        smmlar \sum, \sum, \multiplier, \offset
    .endif
    usat \sum, #8, \sum
.endm
