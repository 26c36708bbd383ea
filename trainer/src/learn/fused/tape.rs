//! Operations of our own on dfdx's tape.
//!
//! dfdx orders the backward pass and keeps the gradients. The values stay in our buffers, where kernels
//! read them in place and a first gradient is written rather than added to zeros.

use std::mem;
use std::sync::Arc;

use dfdx::prelude::{Backward, Cpu, Gradients, OwnedTape, PutTape, Rank0, Tape, ZerosTensor};
use sharpbit_model::float::buffer::Buffer;

const ALLOCATES: &str = "an empty tensor needs no memory";

#[derive(Clone)]
pub struct Tensor {
    pub values: Arc<Buffer>,
    /// An empty tensor that stands for it on the tape. A constant has none.
    node: Option<dfdx::tensor::Tensor<(usize,), f32, Cpu>>,
}

impl From<Buffer> for Tensor {
    fn from(values: Buffer) -> Self {
        Self { values: Arc::new(values), node: None }
    }
}

impl Tensor {
    fn take_gradient(&self, from: &mut Gradients<f32, Cpu>) -> Gradient {
        let len = self.values.len();
        let slot = self.node.as_ref().map(|node| from.get_or_alloc_mut(node).expect(ALLOCATES));
        Gradient {
            is_wanted: slot.is_some(),
            len,
            sum: slot.and_then(|slot| Buffer::from_memory(mem::take(slot), len)),
        }
    }

    fn put_gradient(&self, sum: Option<Buffer>, into: &mut Gradients<f32, Cpu>) {
        if let Some((node, sum)) = self.node.as_ref().zip(sum) {
            **into.get_or_alloc_mut(node).expect(ALLOCATES) = sum.into_memory();
        }
    }
}

/// What has reached a tensor so far.
pub struct Gradient {
    pub is_wanted: bool,
    len: usize,
    sum: Option<Buffer>,
}

impl Gradient {
    /// Its values, and whether to add to them. If not, each must be written.
    pub fn open(&mut self) -> (&mut [f32], bool) {
        let add = self.sum.is_some();
        (self.sum.get_or_insert_with(|| Buffer::used(self.len)), add)
    }

    pub fn add(&mut self, term: Buffer) {
        match &mut self.sum {
            Some(sum) => super::channels::add(sum, &term),
            None => self.sum = Some(term),
        }
    }
}

pub struct Recording {
    cpu: Cpu,
    tape: OwnedTape<f32, Cpu>,
    gradients: Gradients<f32, Cpu>,
}

impl Default for Recording {
    fn default() -> Self {
        Self { cpu: Cpu::default(), tape: OwnedTape::default(), gradients: Gradients::leaky() }
    }
}

impl Recording {
    pub fn variable(&self, values: Arc<Buffer>) -> Tensor {
        Tensor { values, node: Some(self.cpu.zeros_like(&(0,))) }
    }

    /// `backward` gets the output's gradient, and adds to the inputs'.
    pub fn record<const N: usize>(
        &mut self,
        inputs: [&Tensor; N],
        values: impl Into<Arc<Buffer>>,
        backward: impl FnOnce(Buffer, &mut [Gradient; N]) + 'static,
    ) -> Tensor {
        if inputs.iter().all(|input| input.node.is_none()) {
            return Tensor { values: values.into(), node: None };
        }
        let output = self.variable(values.into());
        let (inputs, recorded_output) = (inputs.map(Tensor::clone), output.clone());
        self.tape.add_backward_op(move |gradients| {
            let of_output = recorded_output
                .take_gradient(gradients)
                .sum
                .expect("every output leads to the logits");
            let mut of_inputs = inputs.each_ref().map(|input| input.take_gradient(gradients));
            backward(of_output, &mut of_inputs);
            inputs
                .iter()
                .zip(of_inputs)
                .for_each(|(input, gradient)| input.put_gradient(gradient.sum, gradients));
            Ok(())
        });
        output
    }

    pub fn backward(&mut self, logits: Tensor, slope: Buffer) {
        self.tape.add_backward_op(move |gradients| {
            logits.put_gradient(Some(slope), gradients);
            Ok(())
        });
        self.gradients = self.cpu.zeros::<Rank0>().put_tape(mem::take(&mut self.tape)).backward();
    }

    pub fn take_gradient(&mut self, variable: &Tensor) -> Buffer {
        variable.take_gradient(&mut self.gradients).sum.expect("every variable leads to the logits")
    }
}
