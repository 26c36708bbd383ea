//! What a model answers. Each task has a file with its decoder, its loss, its metrics and what counts as right.

mod labels;
mod rank;
mod top_k;

use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};
use sharpbit_runtime::LabelSet;

use super::loss::Loss;
use super::{Coding, Search};
use crate::Result;
use crate::labels::LabelKind;
use crate::metrics::Metrics;

pub trait Definition {
    /// As options and configurations spell it.
    fn get_name(&self) -> &'static str;

    /// Returns a phrase for what it answers.
    fn get_summary(&self) -> &'static str;

    /// Returns a sentence on what one model can answer.
    fn describe(&self, coding: &Coding) -> String;

    /// Returns how the data's labels are read. By default the data decides.
    fn get_label_kind(&self) -> Option<LabelKind> {
        None
    }

    /// Whether its scores sort lists, in place of giving answers that are right or wrong.
    fn is_ranking(&self) -> bool {
        self.get_label_kind() == Some(LabelKind::Grades)
    }

    /// Returns the model's labels, given the data's.
    fn name_labels(&self, data_labels: &[String]) -> Vec<String> {
        data_labels.to_vec()
    }

    /// Returns the default of [`Coding::k`], which is 0 if it takes none.
    fn get_default_k(&self) -> usize {
        0
    }

    /// Whether it takes a code, a decoder, a prior or a count, which then decide its loss.
    fn has_code(&self) -> bool {
        false
    }

    /// Returns the runtime's search, or fails if `coding` does not suit the task.
    fn create_search(&self, coding: &Coding) -> Result<Option<Search>>;

    /// Returns the loss of a batch, unless it has a code. `lists` has the rows of each query.
    fn create_loss(
        &self,
        _: &Coding,
        _true_label_sets: &[LabelSet],
        _lists: &[Range<usize>],
    ) -> Option<Loss<'static>> {
        None
    }

    fn is_right(&self, true_labels: LabelSet, answer: LabelSet) -> bool {
        true_labels == answer
    }

    /// Returns the metrics that suit it, with their names.
    fn list_metrics(&self, _: &Coding, _: Metrics) -> Vec<(&'static str, f64)> {
        Vec::new()
    }
}

macro_rules! tasks {
    ($($module:ident::$name:ident,)*) => {
        /// It dereferences to its [`Definition`].
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Task {
            #[default]
            $($name,)*
        }

        impl Task {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }

        impl Deref for Task {
            type Target = dyn Definition;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$name => &$module::$name,)*
                }
            }
        }
    };
}

// Files and deployed firmware know a task by its index in this list.
tasks! {
    labels::Labels,
    top_k::TopK,
    rank::Rank,
}
