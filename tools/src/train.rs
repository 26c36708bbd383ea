//! Training a model on data that the user names.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use sharpbit_data::Data;
use sharpbit_data::read::{Expected, LabelKind, Options};
use sharpbit_data::scenes::Split;
use sharpbit_model::Result;
use sharpbit_model::code::Task;
use sharpbit_model::integer::MODEL_FILE;
use sharpbit_trainer::checkpoint::{
    CHECKPOINT_FILE, {self},
};
use sharpbit_trainer::config::Config;
use sharpbit_trainer::search;
pub use sharpbit_trainer::search::{Event, TrainOptions, Trained};

use crate::output::check_output;

/// Data for training, and the options that it was read with.
pub struct TrainingSet {
    pub data: Data,
    pub reading: Options,
}

impl TrainingSet {
    /// Reads `names` for the task and the RAM in `train_options`. A search gets the task that the data implies, unless `reading` names the kind of labels.
    pub fn open(
        names: &[String],
        mut reading: Options,
        train_options: &mut TrainOptions,
    ) -> Result<Self> {
        let config = &mut train_options.config;
        let counted = config.count.map(|_| LabelKind::Labels);
        reading.label_kind = config.task.get_label_kind().or(counted).or(reading.label_kind);
        // An image must leave RAM for the arena.
        reading.image_bytes = train_options.budget.ram.map(|ram| ram / 3);
        let data = Data::open(names, Split::Train, &reading, None)?;
        // A stream must be able to say that no label is true, so a model of recordings keeps an output for each.
        let has_classes =
            data.file().is_some_and(|file| file.columns.has_classes && !file.columns.has_signal());
        if has_classes
            && train_options.search
            && config.task == Task::Labels
            && reading.label_kind != Some(LabelKind::Labels)
        {
            (config.task, config.k) = (Task::TopK, Some(NonZeroUsize::MIN));
        }
        Ok(Self { data, reading })
    }

    /// Reads validation or test data in the same way.
    pub fn open_matching(&self, name: &str) -> Result<Data> {
        let (label_names, columns) = (self.data.label_names(), self.data.columns());
        let expected = Expected {
            imported: false,
            input_range: None,
            layout: self.data.layout(),
            label_names: &label_names,
            columns: &columns,
            labelled: true,
        };
        let reading = Options {
            // A file of labels belongs to the training data alone.
            labels: self.reading.labels.clone().filter(|labels| !Path::new(labels).is_file()),
            label_kind: self.reading.label_kind,
            encoding: self.reading.encoding,
            file_column: self.reading.file_column.clone(),
            ..Options::default()
        };
        Data::open(&[name.to_owned()], Split::Test, &reading, Some(expected))
    }
}

/// Fails unless a model and the files beside it can be written. No data file is of an output's kind, so only what `transfer` names needs comparing.
pub fn check_outputs(model_path: &Path, config: &Config) -> Result<()> {
    let inputs = Vec::from_iter(
        config
            .transfer
            .iter()
            .flat_map(|path| [path.clone(), checkpoint::path_for(path), path.with_extension("")]),
    );
    let outputs = [
        (model_path, MODEL_FILE),
        (&checkpoint::path_for(model_path), CHECKPOINT_FILE),
        (&search::resume_path_for(model_path), search::RESUME_FILE),
    ];
    outputs
        .into_iter()
        .try_for_each(|(path, kind)| check_output(path, kind, inputs.iter().map(PathBuf::as_path)))
}

/// Trains a model, and writes it to `model_path` with its checkpoint. With no `validation`, parts of `data` are held out.
pub fn train_model(
    data: &Data,
    validation: Option<&Data>,
    train_options: &TrainOptions,
    model_path: &Path,
    mut on_event: impl FnMut(Event) + Send,
) -> Result<Trained> {
    check_outputs(model_path, &train_options.config)?;
    search::train(data, validation, train_options, model_path, &mut on_event)
}
