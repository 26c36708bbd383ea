//! The frontend for `.onnx` files. It works out every tensor's size, with a batch of 1.
//!
//! ONNX has the channels of an image first. Each operator with a window gets a transpose on both sides, and those
//! between two such operators cancel.

mod lstm;
mod operators;
mod proto;
mod windows;

use std::collections::HashMap;
use std::path::{Component, Path};

use prost::Message;
use sharpbit_model::integer::read_file;
use sharpbit_model::limits::MAX_STAGES;

use super::fault::{Fault, Result, damaged};
use super::offsets::{self, Offsets};
use super::source::{Op, SourceGraph, SourceOperator, Tensor, UNBOUNDED};

/// The types of elements by number, and their sizes.
const TYPES: [(&str, usize); 12] = [
    ("undefined", 1),
    ("float32", 4),
    ("uint8", 1),
    ("int8", 1),
    ("uint16", 2),
    ("int16", 2),
    ("int32", 4),
    ("int64", 8),
    ("string", 1),
    ("bool", 1),
    ("float16", 2),
    ("float64", 8),
];

/// Translates one node.
struct Translator<'a> {
    graph: &'a mut SourceGraph<'static>,
    node: &'a proto::Node,
    node_name: String,
    /// The tensor of each input. An optional one may be absent.
    inputs: Vec<Option<usize>>,
    /// Of the standard operator set.
    version: i64,
}

/// A model starts with the field of its format's version.
pub fn has_version(bytes: &[u8]) -> bool {
    matches!(bytes, [0x08, 1..=0x3f, ..])
}

/// `directory` has any files of weights.
pub fn read(bytes: &[u8], directory: Option<&Path>) -> Result<SourceGraph<'static>> {
    let model = proto::Model::decode(bytes).map_err(damaged)?;
    let file = model.graph.ok_or_else(|| damaged("there is no graph"))?;
    (file.nodes.len() <= 4 * MAX_STAGES).ok_or(format!("over {} nodes", 4 * MAX_STAGES))?;
    let is_standard = |domain: &str| ["", "ai.onnx"].contains(&domain);
    let version = model
        .operator_sets
        .iter()
        .find(|set| is_standard(&set.domain))
        .map_or(i64::MAX, |set| set.version);
    let (mut graph, mut indices, mut weight_files) =
        (SourceGraph::default(), HashMap::new(), HashMap::new());
    for mut tensor in file.initializers {
        if !tensor.external_data.is_empty() {
            tensor.raw_data =
                read_external_data(&tensor.external_data, directory, &mut weight_files)?;
        }
        indices.insert(tensor.name.clone(), graph.add_tensor(read_constant(&tensor)));
    }
    for input in file.inputs {
        indices.entry(input.name).or_insert_with(|| {
            let tensor =
                input.value_type.and_then(|value_type| value_type.tensor).unwrap_or_default();
            let lens = tensor.shape.unwrap_or_default().dims.into_iter().enumerate();
            let dims = lens.map(
                |(axis, dimension)| if axis == 0 { dimension.len.max(1) } else { dimension.len },
            );
            graph.inputs.push(graph.tensors.len());
            graph.add_tensor(
                get_type(tensor.element_type).and_then(|(kind, _)| Tensor::new(dims, kind)),
            )
        });
    }
    for (number, node) in file.nodes.iter().enumerate() {
        let inputs = Vec::from_iter(node.inputs.iter().map(|name| indices.get(name).copied()));
        let name = node.outputs.first().filter(|_| node.name.is_empty()).unwrap_or(&node.name);
        let node_name = format!("node {number} {:?}", format!("{name:.80}"));
        let mut translator = Translator { graph: &mut graph, node, node_name, inputs, version };
        for (slot, output) in node.outputs.iter().enumerate().take(256) {
            let result = if is_standard(&node.domain) {
                translator.translate(slot)
            } else {
                Err(Fault::UnknownOperator)
            };
            let index = result.unwrap_or_else(|fault| {
                let inputs = Vec::from_iter(translator.inputs.iter().flatten().copied());
                translator.push(Err(fault), inputs, Err(Fault::Inherited), UNBOUNDED)
            });
            indices.insert(output.clone(), index);
        }
    }
    let outputs = file.outputs.iter().map(|output| indices.get(&output.name).copied());
    graph.outputs =
        outputs.collect::<Option<_>>().ok_or_else(|| damaged("no node writes an output"))?;
    Ok(graph)
}

fn get_type(number: i32) -> Result<(&'static str, usize)> {
    TYPES.get(number as usize).copied().ok_or(format!("values of type number {number}").into())
}

fn read_constant(tensor: &proto::Tensor) -> Result<Tensor<'static>> {
    let ((kind, size), mut data) = (get_type(tensor.element_type)?, tensor.raw_data.clone());
    data.extend(tensor.reals.iter().flat_map(|real| real.to_le_bytes()));
    let integers = tensor
        .short_integers
        .iter()
        .map(|&integer| integer.into())
        .chain(tensor.integers.iter().copied());
    data.extend(integers.flat_map(|integer: i64| integer.to_le_bytes().into_iter().take(size)));
    let constant = Tensor::new(tensor.dims.iter().copied(), kind)?;
    (data.len() == size * constant.len())
        .ok_or_else(|| damaged("a constant has the wrong size"))?;
    Ok(Tensor { data: data.into(), ..constant })
}

fn read_external_data(
    entries: &[proto::Entry],
    directory: Option<&Path>,
    files: &mut HashMap<String, Vec<u8>>,
) -> Result<Vec<u8>> {
    let get_value =
        |key: &str| entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value[..]);
    let name = get_value("location").unwrap_or_default();
    if !files.contains_key(name) {
        let is_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let bytes = directory
            .filter(|_| is_inside)
            .and_then(|directory| read_file(&directory.join(name)).ok());
        files.insert(
            name.to_owned(),
            bytes.ok_or_else(|| {
                damaged(format!("its weights are in {name:?}, which is not beside it"))
            })?,
        );
    }
    let [offset, len] = ["offset", "length"]
        .map(|key| get_value(key).and_then(|value| value.parse::<usize>().ok()));
    let rest = files[name].get(offset.unwrap_or(0)..);
    let data = rest.and_then(|rest| rest.get(..len.unwrap_or(rest.len())));
    data.map(<[u8]>::to_vec).ok_or_else(|| damaged(format!("{name:?} is cut short")))
}

impl Translator<'_> {
    fn get_input(&self, index: usize) -> Result<usize> {
        self.find_input(index).ok_or_else(|| damaged("a node lacks an input"))
    }

    fn find_input(&self, index: usize) -> Option<usize> {
        self.inputs.get(index).copied().flatten()
    }

    fn get_dims(&self, tensor: usize) -> Result<Vec<usize>> {
        Ok(self.graph.get_tensor(tensor)?.dims.clone())
    }

    fn find_attribute(&self, name: &str) -> Option<&proto::Attribute> {
        self.node.attributes.iter().find(|attribute| attribute.name == name)
    }

    fn get_integer(&self, name: &str, default: i64) -> i64 {
        self.find_attribute(name).map_or(default, |attribute| attribute.integer)
    }

    fn get_real(&self, name: &str, default: f32) -> f32 {
        self.find_attribute(name).map_or(default, |attribute| attribute.real)
    }

    /// Returns a list that older versions have as the attribute `name`, and newer ones as the input `index`.
    fn find_integers(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        match self.find_input(index) {
            Some(tensor) => self.graph.get_tensor(tensor)?.get_integers().map(Some),
            None => Ok(self.find_attribute(name).map(|attribute| attribute.integers.clone())),
        }
    }

    fn find_reals(&self, index: usize) -> Result<Option<Vec<f32>>> {
        self.find_input(index).map(|tensor| self.graph.get_tensor(tensor)?.get_reals()).transpose()
    }

    /// Appends an operator, and returns its output.
    fn push(
        &mut self,
        op: Result<Op>,
        inputs: Vec<usize>,
        output: Result<Tensor<'static>>,
        bounds: [f32; 2],
    ) -> usize {
        let (output, type_name) =
            (self.graph.add_tensor(output), format!("{:.80}", self.node.type_name));
        self.graph.push(SourceOperator {
            type_name,
            node_name: self.node_name.clone(),
            op,
            inputs,
            output,
            bounds,
        });
        output
    }

    /// Appends an operator whose output has these `dims`. A copy keeps the type and the scale of its first input.
    fn add(&mut self, op: Op, inputs: &[usize], dims: &[usize]) -> Result<usize> {
        let (first, mut output) =
            (self.graph.get_tensor(inputs[0])?, Tensor::new(dims.iter().copied(), "float32")?);
        if op.is_copy() && !matches!(op, Op::Requantize) {
            (output.kind, output.scales, output.zero_points) =
                (first.kind, first.scales.clone(), first.zero_points.clone());
        }
        Ok(self.push(Ok(op), inputs.to_vec(), Ok(output), UNBOUNDED))
    }

    fn add_gather(&mut self, input: usize, offsets: Offsets) -> Result<usize> {
        let dims = offsets::get_dims(&offsets);
        self.add(Op::Gather(offsets), &[input], &dims)
    }

    fn add_transpose(&mut self, input: usize, axes: &[usize]) -> Result<usize> {
        self.add_gather(input, offsets::transpose(&self.get_dims(input)?, axes)?)
    }

    fn add_reshape(&mut self, input: usize, dims: &[usize]) -> Result<usize> {
        let len = dims.iter().copied().fold(1, usize::saturating_mul);
        (len == self.graph.get_tensor(input)?.len())
            .ok_or("a shape that needs a batch of more than 1")?;
        self.add(Op::Reshape, &[input], dims)
    }

    fn add_constant(&mut self, dims: &[usize], reals: impl IntoIterator<Item = f32>) -> usize {
        self.graph.add_tensor(Tensor::from_reals(dims, reals))
    }

    fn add_integers(
        &mut self,
        dims: &[usize],
        integers: impl IntoIterator<Item = i64>,
    ) -> Result<usize> {
        let data = integers.into_iter().flat_map(i64::to_le_bytes).collect();
        Ok(self
            .graph
            .add_tensor(Ok(Tensor { data, ..Tensor::new(dims.iter().copied(), "int64")? })))
    }
}
