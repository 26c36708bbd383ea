//! Resource variables, in which a streaming model keeps activations between steps.

use std::collections::{BTreeMap, HashMap};

use super::FileOperator;
use super::schema::OptionsRef;
use crate::import::fault::{Result, damaged};
use crate::import::offsets::list_indices;
use crate::import::source::{Op, SourceGraph, SourceOperator, Tensor};

/// A container, and a name within it.
type Name<'a> = [&'a str; 2];

/// Each field is the index of a tensor.
#[derive(Clone, Copy, Default)]
struct Variable {
    initial: Option<usize>,
    /// What a step reads before it assigns anything.
    read: Option<usize>,
    assigned: Option<usize>,
}

#[derive(Default)]
pub struct Variables<'a> {
    handles: HashMap<usize, Name<'a>>,
    variables: BTreeMap<Name<'a>, Variable>,
}

impl<'a> Variables<'a> {
    /// Returns the constants that `graph` assigned.
    pub fn list_constants(&self, graph: &SourceGraph<'a>) -> Result<Vec<(Name<'a>, Tensor<'a>)>> {
        let assigned =
            self.variables.iter().filter_map(|(&name, variable)| Some((name, variable.assigned?)));
        let get_constant = |(name, index)| {
            let tensor: &Tensor = graph.get_tensor(index)?;
            tensor
                .is_constant()
                .then(|| (name, tensor.clone()))
                .ok_or("a variable whose first value is not constant".into())
        };
        assigned.map(get_constant).collect()
    }

    pub fn set_initial(&mut self, name: Name<'a>, index: usize) {
        self.variables.entry(name).or_default().initial = Some(index);
    }

    /// Takes `operator`, if it is one on variables. `translated` has its names.
    pub fn translate(
        &mut self,
        operator: &FileOperator<'a>,
        graph: &mut SourceGraph,
        translated: &SourceOperator,
    ) -> Result<bool> {
        let get_output = || {
            operator.outputs.first().copied().ok_or_else(|| damaged("an operator has no output"))
        };
        let get_name = || {
            self.handles
                .get(&operator.get_input(0)?)
                .copied()
                .ok_or_else(|| damaged("a variable has no handle"))
        };
        match (&operator.type_name[..], operator.options) {
            ("VAR_HANDLE", Some(OptionsRef::VariableHandle(options))) => {
                let name =
                    [options.container()?, options.shared_name()?].map(Option::unwrap_or_default);
                self.handles.insert(get_output()?, name);
            }
            ("ASSIGN_VARIABLE", _) => {
                self.variables.entry(get_name()?).or_default().assigned =
                    Some(operator.get_input(1)?)
            }
            ("READ_VARIABLE", _) => {
                let (variable, output) =
                    (self.variables.entry(get_name()?).or_default(), get_output()?);
                let (op, input) = match variable.assigned.or(variable.read) {
                    Some(value) => (Op::Reshape, Some(value)),
                    None => {
                        variable.read = Some(output);
                        (Op::ReadVariable, variable.initial)
                    }
                };
                graph.push(SourceOperator {
                    op: Ok(op),
                    inputs: Vec::from_iter(input),
                    output,
                    ..translated.clone()
                });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Appends the writes, and turns each concatenation that only shifts a variable into a history.
    pub fn finish(&self, graph: &mut SourceGraph) {
        for variable in self.variables.values() {
            let Some((read, assigned)) = variable.read.zip(variable.assigned) else { continue };
            if let Some(index) = find_history(graph, read, assigned) {
                let operator = &mut graph.operators[index];
                operator.op = Ok(Op::History);
                operator.inputs =
                    operator.inputs[1..].iter().copied().chain(variable.initial).collect();
            }
            // It is removed with the read, where a history was that one's only use.
            let Some(reader) = graph.find_producer(read).cloned() else { continue };
            let output = graph.add_tensor(graph.get_tensor(read).cloned());
            let (type_name, inputs) = ("ASSIGN_VARIABLE".to_owned(), vec![assigned, read]);
            graph.operators.push(SourceOperator {
                type_name,
                op: Ok(Op::WriteVariable),
                inputs,
                output,
                ..reader
            });
        }
    }
}

/// Returns the index of the operator that appends something to the last values of `read`, if `assigned` is the last values of that.
fn find_history(graph: &SourceGraph, read: usize, assigned: usize) -> Option<usize> {
    let joined = find_suffix_source(graph, assigned)?;
    let index = graph.operators.iter().position(|operator| operator.output == joined)?;
    let SourceOperator { op: Ok(Op::Concatenate { run_count: 1 }), inputs, .. } =
        &graph.operators[index]
    else {
        return None;
    };
    let has_same_len = graph.get_tensor(read).ok()?.len() == graph.get_tensor(assigned).ok()?.len();
    (has_same_len && inputs.len() == 2 && find_suffix_source(graph, inputs[0])? == read)
        .then_some(index)
}

/// Returns the earliest tensor whose last values the tensor `index` is a copy of.
fn find_suffix_source(graph: &SourceGraph, mut index: usize) -> Option<usize> {
    for operator in graph.operators.iter().rev() {
        match &operator.op {
            _ if operator.output != index => continue,
            Ok(Op::Reshape) => {}
            Ok(Op::Gather(offsets)) => {
                let len = graph.get_tensor(operator.inputs[0]).ok()?.len();
                let indices = list_indices(offsets, len).ok()?;
                indices
                    .iter()
                    .copied()
                    .eq(len.checked_sub(indices.len())? as u32..len as u32)
                    .then_some(())?;
            }
            _ => break,
        }
        index = operator.inputs[0];
    }
    Some(index)
}
