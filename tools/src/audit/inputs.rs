//! The categories and inputs of an audit, all drawn from the seed before the first answer.

use rand::seq::IndexedRandom;
use sharpbit_data::Generator;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::LabelSet;

use super::schedule::InputId;
use super::selection::Selection;

pub struct Inputs<'a> {
    /// By trial.
    pub categories: Vec<LabelSet>,
    pub source: Source<'a>,
    /// The categories that the claim is about, unless that is all of them.
    pub scope: Option<Vec<LabelSet>>,
    pub seed: u64,
}

pub enum Source<'a> {
    Scenes(&'a Generator),
    File(Selection<'a>),
}

impl<'a> Inputs<'a> {
    /// `count` categories drawn uniformly with replacement or, without a count, each one once.
    pub fn scenes(
        generator: &'a Generator,
        scope: Vec<LabelSet>,
        count: Option<usize>,
        seed: u64,
    ) -> Self {
        let rng = &mut stream(seed, Purpose::Audit, u64::MAX);
        let draw = |count: usize| {
            (0..count).map(|_| *scope.choose(rng).expect("a scope has categories")).collect()
        };
        Self {
            categories: count.map_or(scope.clone(), draw),
            source: Source::Scenes(generator),
            scope: Some(scope),
            seed,
        }
    }

    pub fn file(selection: Selection<'a>, scope: Option<Vec<LabelSet>>, seed: u64) -> Self {
        let categories = selection.trials.iter().map(|trial| trial.category).collect();
        Self { categories, source: Source::File(selection), scope, seed }
    }

    pub fn get_selection(&self) -> Option<&Selection<'a>> {
        if let Source::File(selection) = &self.source { Some(selection) } else { None }
    }

    /// Returns the index of a file's input. The trial after the last stands for [`Selection::all_rows`].
    pub fn get_index(&self, InputId { trial, input }: InputId) -> Option<usize> {
        let selection = self.get_selection()?;
        let indices =
            selection.trials.get(trial).map_or(&selection.all_rows, |inputs| &inputs.indices);
        Some(indices[input as usize] as usize)
    }

    pub fn raw(&self, input_id: InputId) -> Vec<u8> {
        match &self.source {
            Source::Scenes(generator) => generator.draw(
                self.categories[input_id.trial],
                &mut stream(
                    self.seed,
                    Purpose::Audit,
                    (input_id.trial as u64) << 32 | input_id.input,
                ),
            ),
            Source::File(selection) => self
                .get_index(input_id)
                .map_or_default(|index| selection.file.input(index).to_vec()),
        }
    }

    /// Where a file's input starts, from 0.
    pub fn row(&self, input_id: InputId) -> Option<u32> {
        Some(self.get_selection()?.file.row(self.get_index(input_id)?) as u32)
    }

    /// Whether rates may count this input. A generator's later ones depend on the answers before them,
    /// or share their category with the first.
    pub fn is_independent(&self, input_id: InputId) -> bool {
        input_id.input == 0 || matches!(self.source, Source::File(..))
    }

    /// Whether its readings are those of a training row or of another input.
    pub fn is_repeat(&self, InputId { trial, input }: InputId) -> bool {
        self.get_selection()
            .is_some_and(|selection| input as usize >= selection.trials[trial].distinct_count)
    }

    /// Returns a hash of the readings, labels and groups that the inputs are drawn from.
    pub fn hash_data(&self) -> u64 {
        match &self.source {
            Source::Scenes(generator) => generator.fingerprint(),
            Source::File(selection) => selection.file.fingerprint(),
        }
    }

    /// A hash of the data and of what was drawn from it.
    pub fn fingerprint(&self) -> String {
        let trials = self.get_selection().into_iter().flat_map(|selection| &selection.trials);
        let indices = Vec::from_iter(trials.map(|trial| &trial.indices));
        super::log::digest(&(self.hash_data(), indices, &self.categories, self.seed))
    }
}
