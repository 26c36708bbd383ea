//! The frontend for `.tflite` files. It reads the first subgraph, which is the one that an interpreter runs,
//! and the one that initializes its variables.

/// Returns the options of an operator, which must be of this kind.
macro_rules! get_options {
    ($operator:expr, $($kind:ident)|+) => {
        match $operator.options {
            $(Some(OptionsRef::$kind(options)))|+ => options,
            _ => return Err(damaged("an operator has no options")),
        }
    };
}

mod composite;
mod copies;
mod dilation;
mod operators;
mod recurrent;
mod schema;
mod variables;

use planus::ReadAsRoot;
use schema::{
    ModelRef, OptionsRef, TensorRef, get_operator_name, get_table, get_type_name, or_empty,
};
use sharpbit_model::limits::MAX_STAGES;
use variables::Variables;

use super::fault::{Fault, Result, damaged};
use super::source::{SourceGraph, SourceOperator, Tensor, UNBOUNDED};

const MAX_TENSOR_COUNT: usize = 16 * MAX_STAGES;
const MAX_OPERAND_COUNT: usize = 256;
const MAX_SCALE_COUNT: usize = 1 << 16;

/// An operator as the file has it.
struct FileOperator<'a> {
    type_name: String,
    inputs: Vec<usize>,
    /// The position of each input, among which optional ones may be missing.
    input_slots: Vec<usize>,
    outputs: Vec<usize>,
    options: Option<OptionsRef<'a>>,
}

pub fn has_identifier(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}

pub fn read(bytes: &[u8]) -> Result<SourceGraph<'_>> {
    let (mut graph, variables) = read_subgraph(bytes, ModelRef::read_as_root(bytes)?, 0)?;
    variables.finish(&mut graph);
    Ok(graph)
}

fn read_subgraph<'a>(
    bytes: &'a [u8],
    model: ModelRef<'a>,
    index: i32,
) -> Result<(SourceGraph<'a>, Variables<'a>)> {
    let subgraph = get_table(model.subgraphs()?, index)?;
    let (tensors, operators) = (or_empty(subgraph.tensors()?), or_empty(subgraph.operators()?));
    (operators.len() <= MAX_STAGES && tensors.len() <= MAX_TENSOR_COUNT)
        .ok_or(format!("over {MAX_STAGES} operators or {MAX_TENSOR_COUNT} tensors"))?;
    // An optional input that is left out is −1.
    let list_tensors = |indices: Option<planus::Vector<i32>>| {
        let indices = Vec::from_iter(
            or_empty(indices).iter().take(MAX_OPERAND_COUNT + 1).flat_map(usize::try_from),
        );
        let is_valid = indices.len() <= MAX_OPERAND_COUNT
            && indices.iter().all(|&index| index < tensors.len());
        is_valid.then_some(indices).ok_or_else(|| damaged("a list of tensors is out of range"))
    };
    let mut graph = SourceGraph {
        tensors: tensors.iter().map(|tensor| read_tensor(bytes, model, tensor?)).collect(),
        operators: Vec::new(),
        inputs: list_tensors(subgraph.inputs()?)?,
        outputs: list_tensors(subgraph.outputs()?)?,
    };
    let (mut dilations, mut variables) = (dilation::Dilations::default(), Variables::default());
    let mut may_initialize = index == 0;
    for (number, table) in operators.iter().enumerate() {
        let table = table?;
        let operator = FileOperator {
            type_name: get_operator_name(get_table(model.operator_codes()?, table.code_index()?)?)?,
            inputs: list_tensors(table.inputs()?)?,
            input_slots: or_empty(table.inputs()?)
                .iter()
                .take(MAX_OPERAND_COUNT)
                .enumerate()
                .filter_map(|(slot, index)| (index >= 0).then_some(slot))
                .collect(),
            outputs: list_tensors(table.outputs()?)?,
            // The schema lists only the first kinds of options.
            options: table.options().ok().flatten(),
        };
        let first_output =
            operator.outputs.first().map(|&index| get_table(Some(tensors), index)).transpose()?;
        let name = first_output.and_then(|tensor| tensor.name().ok()?).unwrap_or_default();
        let blank = SourceOperator {
            type_name: operator.type_name.clone(),
            node_name: format!("node {number} {:?}", format!("{name:.80}")),
            op: Err(Fault::UnknownOperator),
            inputs: operator.inputs.clone(),
            output: 0,
            bounds: UNBOUNDED,
        };
        if let Some(OptionsRef::CallOnce(options)) = operator.options {
            let callee = options.subgraph_index()?;
            (std::mem::take(&mut may_initialize) && callee != 0)
                .ok_or("several initializations")?;
            let (initializer, assignments) = read_subgraph(bytes, model, callee)?;
            for (name, tensor) in assignments.list_constants(&initializer)? {
                variables.set_initial(name, graph.add_tensor(Ok(tensor)));
            }
        }
        if variables.translate(&operator, &mut graph, &blank)? {
            continue;
        }
        for (slot, &output) in operator.outputs.iter().enumerate() {
            let mut translated = SourceOperator { output, ..blank.clone() };
            let op =
                dilations.translate(&operator, &mut graph, &mut translated, |graph, translated| {
                    operator.translate(graph, slot, translated)
                });
            graph.push(SourceOperator { op, ..translated });
        }
    }
    Ok((graph, variables))
}

fn read_tensor<'a>(
    bytes: &'a [u8],
    model: ModelRef<'a>,
    table: TensorRef<'a>,
) -> Result<Tensor<'a>> {
    table.sparsity()?.is_none().ok_or("a sparse tensor")?;
    let mut tensor = Tensor::new(or_empty(table.shape()?).iter(), get_type_name(table)?)?;
    let buffer = get_table(model.buffers()?, table.buffer_index()?)?;
    let data = match buffer.offset()? {
        0 | 1 => Some(buffer.data()?.unwrap_or_default()),
        offset => bytes.get(offset as usize..offset.saturating_add(buffer.size()?) as usize),
    };
    tensor.data = data.ok_or_else(|| damaged("its weights lie past its end"))?.into();
    if let Some(quantization) = table.quantization()?.filter(|_| !tensor.is_float()) {
        let (scales, zero_points) =
            (or_empty(quantization.scales()?), or_empty(quantization.zero_points()?));
        (quantization.details_type()? == 0
            && scales.len().max(zero_points.len()) <= MAX_SCALE_COUNT)
            .ok_or("a quantization in blocks or over several axes")?;
        (tensor.scales, tensor.zero_points) =
            (scales.iter().collect(), zero_points.iter().collect());
        tensor.scaled_axis =
            (quantization.scaled_axis()? as usize).min(tensor.dims.len().saturating_sub(1));
    }
    Ok(tensor)
}
