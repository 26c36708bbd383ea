//! A model whose input, arena and labels the compiler knows.
//!
//! ```compile_fail,E0080
//! # use sharpbit_runtime::typed::{Label, Typed};
//! # #[derive(Clone, Copy)]
//! # struct Leak;
//! # impl From<Leak> for usize { fn from(_: Leak) -> usize { 0 } }
//! # impl Label for Leak { const ALL: &[Self] = &[Leak]; const NAMES: &[&str] = &["leak"]; }
//! # let Ok(model) = sharpbit_runtime::Model::load(&[], &sharpbit_runtime::Kernels::ALL) else { return };
//! let model: Typed<f32, 3, 100, Leak> = Typed::new(model);
//! // An arena of 99 words does not build.
//! model.run(&[0.0; 3], &mut [0; 99]);
//! ```

use core::marker::PhantomData;
use core::ops::Deref;

use crate::link::{Clock, Responder};
use crate::{Answer, Error, Model, Reading};

/// An enum of a model's labels, each of which turns into its index.
pub trait Label: Copy + Into<usize> + 'static {
    /// By index.
    const ALL: &[Self];
    /// By index, as the training data had them.
    const NAMES: &[&str];

    /// Its name in the training data.
    fn name(self) -> &'static str {
        Self::NAMES.get(self.into()).copied().unwrap_or_default()
    }
}

/// A model that takes `READINGS` of `R`, in an arena of `ARENA_WORDS`.
#[derive(Clone, Copy)]
pub struct Typed<'a, R, const READINGS: usize, const ARENA_WORDS: usize, L> {
    model: Model<'a>,
    types: PhantomData<(R, L)>,
}

impl<'a, R: Reading, const READINGS: usize, const ARENA_WORDS: usize, L: Label>
    Typed<'a, R, READINGS, ARENA_WORDS, L>
{
    /// If `model` has another input or needs a larger arena, each run says so.
    pub fn new(model: Model<'a>) -> Self {
        Self { model, types: PhantomData }
    }

    /// As [`Model::run`]. Too small an arena fails the build.
    pub fn run<'m, const WORDS: usize>(
        &self,
        input: &[R; READINGS],
        arena: &'m mut [u32; WORDS],
    ) -> Result<Labelled<'m, L>, Error> {
        self.run_step(input, &mut [], arena)
    }

    /// As [`Model::run_step`], for a streaming model.
    pub fn run_step<'m, const WORDS: usize>(
        &self,
        input: &[R; READINGS],
        state: &mut [u32],
        arena: &'m mut [u32; WORDS],
    ) -> Result<Labelled<'m, L>, Error> {
        const {
            assert!(WORDS >= ARENA_WORDS, "the arena is too small: give it the model's ARENA_WORDS")
        };
        self.model.run_step(input, state, arena).map(Labelled::from)
    }

    /// As [`Responder::new`]. Too little memory fails the build.
    pub fn responder<C: Clock, const WORDS: usize>(
        self,
        memory: &'a mut [u32; WORDS],
        clock: C,
    ) -> Responder<'a, C> {
        const {
            assert!(
                WORDS >= size_of::<[R; READINGS]>().div_ceil(4) + ARENA_WORDS,
                "the memory is too small: give it the model's RESPONDER_WORDS"
            )
        };
        Responder::new(Ok(self.model), memory, clock)
    }

    /// For ranking and streams.
    pub fn untyped(self) -> Model<'a> {
        self.model
    }
}

/// An [`Answer`] whose labels have a type.
#[derive(Clone, Copy, Debug)]
pub struct Labelled<'a, L>(Answer<'a>, PhantomData<L>);

impl<L: Label> Labelled<'_, L> {
    /// Whether `label` is true.
    pub fn has(&self, label: L) -> bool {
        self.labels.contains(label.into())
    }

    /// The labels that are true.
    pub fn iter(&self) -> impl Iterator<Item = L> {
        L::ALL.iter().copied().filter(|&label| self.has(label))
    }

    /// For a top-k model: the `K` likeliest classes, best first.
    pub fn best<const K: usize>(&self) -> impl Iterator<Item = L> {
        let mut order = [0; K];
        let len = self.ranked(&mut order).len();
        order.into_iter().take(len).filter_map(|index| L::ALL.get(usize::from(index)).copied())
    }
}

impl<'a, L> From<Answer<'a>> for Labelled<'a, L> {
    fn from(answer: Answer<'a>) -> Self {
        Self(answer, PhantomData)
    }
}

impl<'a, L> Deref for Labelled<'a, L> {
    type Target = Answer<'a>;

    fn deref(&self) -> &Answer<'a> {
        &self.0
    }
}
