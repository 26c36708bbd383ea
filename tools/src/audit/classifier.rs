//! What an audit knows of the classifier that it judges.

use sharpbit_model::Model;
use sharpbit_model::input::Input;
use sharpbit_model::labels::names_in;
use sharpbit_runtime::LabelSet;

/// The accuracy to plan for, where none was measured on validation data.
pub const USUAL_ACCURACY: f64 = 0.9;

#[derive(Clone, Copy, Debug)]
pub enum Classifier<'a> {
    /// The host can run it too.
    Own(&'a Model),
    /// Only its answers are known.
    Foreign {
        label_names: &'a [String],
        /// Each input has just one label.
        one_class: bool,
        /// How to draw an input, if the inputs are known.
        input: Option<&'a Input>,
    },
}

impl<'a> Classifier<'a> {
    pub fn model(self) -> Option<&'a Model> {
        if let Self::Own(model) = self { Some(model) } else { None }
    }

    pub fn label_names(self) -> &'a [String] {
        match self {
            Self::Own(model) => &model.label_names,
            Self::Foreign { label_names, .. } => label_names,
        }
    }

    pub fn names(self, set: LabelSet) -> Vec<String> {
        names_in(self.label_names(), set)
    }

    pub fn input(self) -> Option<&'a Input> {
        match self {
            Self::Own(model) => Some(&model.input),
            Self::Foreign { input, .. } => input,
        }
    }

    /// How many classes an answer names, where each category is one class.
    pub fn top_k(self) -> Option<usize> {
        match self {
            Self::Own(model) if model.coding.k > 0 => Some(model.coding.k),
            Self::Own(model) => model.columns.has_classes.then_some(1),
            Self::Foreign { one_class, .. } => one_class.then_some(1),
        }
    }

    /// A foreign one could name every class, so only the exact answer is right.
    pub fn is_right(self, true_labels: LabelSet, answer: LabelSet) -> bool {
        self.model()
            .map_or(true_labels == answer, |model| model.coding.task.is_right(true_labels, answer))
    }

    /// The accuracy to plan for. It must not come from the answers that are audited.
    pub fn accuracy(self) -> f64 {
        self.model().and_then(Model::validated_accuracy).unwrap_or(USUAL_ACCURACY)
    }
}
