//! Importing a TFLite or ONNX model.

use std::path::Path;

use sharpbit_compiler::import::read_calibrated;
pub use sharpbit_compiler::import::{
    Agreement, Imported, Interpreter, LstmState, Options, Rule, TensorSummary,
};
use sharpbit_compiler::pack::{Image, pack};
use sharpbit_data::Data;
use sharpbit_data::read::Expected;
use sharpbit_data::scenes::Split;
use sharpbit_model::Result;
use sharpbit_model::integer::MODEL_FILE;
use sharpbit_model::layout::Layout;
use sharpbit_model::target::Core;

use crate::output::check_output;

/// Calibration takes an even sample of at most this many inputs, or the first of a sequence.
const MAX_CALIBRATION_COUNT: usize = 1024;

/// Typical inputs, on which the ranges of a model that is not int8 are measured. They need no labels.
pub struct CalibrationData {
    pub name: String,
    pub reading: sharpbit_data::read::Options,
}

/// Writes the model in `source_path` to `model_path`, if it fits the budget in `options` on `core`. Also returns its image for that core.
pub fn import_model(
    source_path: &Path,
    options: &Options,
    calibration: Option<&CalibrationData>,
    core: Core,
    model_path: &Path,
) -> Result<(Imported, Image)> {
    check_output(model_path, MODEL_FILE, [source_path])?;
    let load_calibration = |layout: Layout, is_sequence: bool| {
        let Some(CalibrationData { name, reading }) = calibration else { return Ok(None) };
        let expected = Expected {
            layout,
            label_names: &options.labels,
            columns: &Default::default(),
            labelled: false,
            imported: true,
            input_range: None,
        };
        let data = Data::open(std::slice::from_ref(name), Split::Train, reading, Some(expected))?;
        let part = data.part(None, MAX_CALIBRATION_COUNT, 0);
        let count = part.len().min(MAX_CALIBRATION_COUNT);
        Ok(Some(if is_sequence { part.rows(0..count) } else { part.sample(count, 0) }.raw))
    };
    let mut imported = read_calibrated(source_path, options, &load_calibration)?;
    if calibration.is_some() && imported.interpreter.is_some() {
        imported.warnings.push(
            "An int8 model has its own ranges, so the calibration data was not read.".to_owned(),
        );
    }
    let image = pack(&imported.model, core, options.budget)?;
    MODEL_FILE.write(model_path, &imported.model.to_bytes())?;
    Ok((imported, image))
}
