//! The few of dfdx's own operations that all else is made of, on any of its devices.
//!
//! An operation takes a tensor as `[outer, middle, inner]`. Every result is contiguous, since dfdx
//! would otherwise compile a kernel at run time, from the folder that it was built in.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use dfdx::prelude::{
    Axis, Backward, BroadcastTo, Device, GatherTo, Gradients, HasShape, MaxTo, Merge, OwnedTape,
    PutTape, ReshapeTo, Shape, SplitTape, SumTo, Tape, TensorFromVec, TryMatMul,
};

type Plain<S, D, E = f32> = dfdx::tensor::Tensor<S, E, D>;
type Taped<S, D> = dfdx::tensor::Tensor<S, f32, D, OwnedTape<f32, D>>;
type Cube = (usize, usize, usize);
pub type Flat<D> = Taped<(usize,), D>;
/// A row for each group.
pub type Indices<D> = Plain<(usize, usize), D, usize>;

#[derive(Clone)]
pub struct Tensor<D: Device<f32>> {
    pub plain: Plain<(usize,), D>,
    /// It depends on a variable.
    pub varies: bool,
}

impl<D: Device<f32>> Tensor<D> {
    pub fn len(&self) -> usize {
        self.plain.shape().0
    }

    /// The same values, with no way back for a gradient.
    pub fn fixed(&self) -> Self {
        // Any operation gives it an identity of its own.
        Self { plain: self.plain.clone() * 1.0, varies: false }
    }

    fn viewed<S: Shape>(&self, shape: S) -> Taped<S, D> {
        self.plain.clone().reshape_like(&shape).put_tape(OwnedTape::default())
    }
}

#[derive(Clone, Copy)]
pub enum Op {
    Plus,
    Minus,
    Times,
    Over,
}

pub struct Ops<D: Device<f32>> {
    device: D,
    tape: RefCell<OwnedTape<f32, D>>,
    constants: RefCell<HashMap<String, Tensor<D>>>,
    indices: RefCell<HashMap<String, Indices<D>>>,
}

impl<D: Device<f32>> Ops<D> {
    pub fn new(device: D) -> Self {
        Self {
            device,
            tape: RefCell::default(),
            constants: RefCell::default(),
            indices: RefCell::default(),
        }
    }

    pub fn upload(&self, values: Vec<f32>) -> Tensor<D> {
        let shape = (values.len(),);
        Tensor {
            plain: TensorFromVec::<f32>::tensor_from_vec(&self.device, values, shape),
            varies: false,
        }
    }

    pub fn upload_indices(&self, groups: usize, indices: Vec<usize>) -> Indices<D> {
        let shape = (groups, indices.len() / groups);
        TensorFromVec::<usize>::tensor_from_vec(&self.device, indices, shape)
    }

    /// A constant that stays on the device. `name` says all that it depends on, within one training.
    pub fn kept(&self, name: String, make: impl FnOnce() -> Vec<f32>) -> Tensor<D> {
        self.constants.borrow_mut().entry(name).or_insert_with(|| self.upload(make())).clone()
    }

    pub fn cache_indices(&self, name: String, make: impl FnOnce() -> Vec<usize>) -> Indices<D> {
        self.indices
            .borrow_mut()
            .entry(name)
            .or_insert_with(|| self.upload_indices(1, make()))
            .clone()
    }

    fn record<S: Shape>(&self, varies: bool, result: Taped<S, D>) -> Tensor<D> {
        let (result, tape) = result.split_tape();
        if varies {
            let earlier = self.tape.take();
            self.tape.replace(earlier.merge(tape));
        }
        let shape = (result.shape().num_elements(),);
        Tensor { plain: result.reshape_like(&shape), varies }
    }

    /// A function of each value.
    pub fn map(&self, x: &Tensor<D>, function: impl FnOnce(Flat<D>) -> Flat<D>) -> Tensor<D> {
        self.record(x.varies, function(x.viewed((x.len(),))))
    }

    /// `a[o, m, i] ∘ b[o, i]`. The two must not be one tensor.
    pub fn across(&self, a: &Tensor<D>, op: Op, b: &Tensor<D>, inner: usize) -> Tensor<D> {
        let cube: Cube = (b.len() / inner, a.len() / b.len(), inner);
        let (left, right) =
            (a.viewed(cube), b.viewed((cube.0, inner)).broadcast_like::<_, Axis<1>>(&cube));
        let result = match op {
            Op::Plus => left + right,
            Op::Minus => left - right,
            Op::Times => left * right,
            Op::Over => left / right,
        };
        self.record(a.varies || b.varies, result)
    }

    /// `a ∘ b`, with `b` repeated to the length of `a`.
    pub fn zip(&self, a: &Tensor<D>, op: Op, b: &Tensor<D>) -> Tensor<D> {
        self.across(a, op, b, b.len())
    }

    /// Over the middle.
    pub fn sum(&self, x: &Tensor<D>, [middle, inner]: [usize; 2]) -> Tensor<D> {
        self.record(
            x.varies,
            x.viewed((x.len() / middle / inner, middle, inner)).sum::<(usize, usize), Axis<1>>(),
        )
    }

    pub fn mean(&self, x: &Tensor<D>, sides: [usize; 2]) -> Tensor<D> {
        self.map(&self.sum(x, sides), |sum| sum / sides[0] as f32)
    }

    /// Over the middle, as a constant.
    pub fn most(&self, x: &Tensor<D>, [middle, inner]: [usize; 2]) -> Tensor<D> {
        self.record(
            false,
            x.viewed((x.len() / middle / inner, middle, inner)).max::<(usize, usize), Axis<1>>(),
        )
    }

    /// `x[o, places[n], i]`. The outer axis is cut into as many groups as `indices` has.
    pub fn pick(
        &self,
        x: &Tensor<D>,
        [middle, inner]: [usize; 2],
        indices: &Indices<D>,
    ) -> Tensor<D> {
        let (groups, len) = *indices.shape();
        let outer = x.len() / groups / middle / inner;
        let indices = indices.clone().broadcast_like::<_, Axis<1>>(&(groups, outer, len));
        let picked: Taped<(usize, usize, usize, usize), D> =
            x.viewed((groups, outer, middle, inner)).gather(indices);
        self.record(x.varies, picked)
    }

    pub fn slice(&self, x: &Tensor<D>, range: Range<usize>) -> Tensor<D> {
        self.record(x.varies, x.viewed((x.len(),)).slice((range,)))
    }

    /// `a[o] · b[o]`, where each `b[o]` has these sides.
    pub fn product(&self, a: &Tensor<D>, b: &Tensor<D>, [depth, width]: [usize; 2]) -> Tensor<D> {
        let outer = b.len() / depth / width;
        let result = a
            .viewed((outer, a.len() / outer / depth, depth))
            .matmul(b.viewed((outer, depth, width)));
        self.record(a.varies || b.varies, result)
    }

    /// Adds `weight · Σ x` to whatever the tape ends with.
    pub fn pull(&self, x: &Tensor<D>, weight: f32) {
        let term = self.map(&self.sum(x, [x.len(), 1]), |sum| sum * weight).plain;
        let device = self.device.clone();
        self.tape.borrow_mut().add_backward_op(move |gradients| {
            device.try_fill_with_ones(gradients.get_or_alloc_mut(&term)?)
        });
    }

    /// Ends the tape, with the gradients of the sum of `terms`.
    pub fn gradients(&self, terms: &Tensor<D>) -> Gradients<f32, D> {
        terms.plain.clone().put_tape(self.tape.take()).sum::<(), _>().backward()
    }
}
