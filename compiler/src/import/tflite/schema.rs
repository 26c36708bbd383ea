//! The readers that are generated from `schemas/tflite.fbs`, and the names of the format's numbers.

use planus::{Vector, VectorRead};

use crate::import::fault::{Result, damaged};

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, unused)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/tflite.rs"));
}
pub use generated::{ModelRef, OperatorCodeRef, OptionsRef, TensorRef};

/// The built-in operators, by number. The StableHLO ones follow.
const OPERATORS: &str = "\
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE \
    EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D \
    LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 \
    RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM \
    CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND \
    SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE \
    BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM \
    CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT \
    SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT \
    SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND \
    LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE \
    RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL \
    REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE \
    MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 \
    SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM \
    CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND \
    HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE \
    ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL \
    GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX \
    UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT";
const TYPES: &str = "float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant uint32 uint16 int4";

pub fn get_operator_name(code: OperatorCodeRef) -> Result<String> {
    let number = code.number()?.max(code.short_number()?.into());
    Ok(match OPERATORS.split(' ').nth(number as usize) {
        Some("CUSTOM") => format!("the custom {:.80?}", code.custom_name()?.unwrap_or_default()),
        Some(name) => name.to_owned(),
        None => format!("operator number {number}"),
    })
}

pub fn get_type_name(tensor: TensorRef) -> Result<&'static str> {
    let number = tensor.element_type()?;
    TYPES.split(' ').nth(number.into()).ok_or(format!("values of type number {number}").into())
}

pub fn or_empty<'a, T: VectorRead<'a>>(vector: Option<Vector<'a, T>>) -> Vector<'a, T> {
    vector.unwrap_or(Vector::new_empty())
}

/// Returns the table at an `index` that the file itself names.
pub fn get_table<'a, T>(
    tables: Option<Vector<'a, planus::Result<T>>>,
    index: impl TryInto<usize>,
) -> Result<T>
where
    planus::Result<T>: VectorRead<'a>,
{
    let table = index.try_into().ok().and_then(|index| tables?.get(index));
    Ok(table.ok_or_else(|| damaged("an index is out of range"))??)
}
