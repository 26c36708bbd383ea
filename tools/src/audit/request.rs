//! An audit from start to end, with every safeguard: of a model, of firmware with a callback, or of saved predictions.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sharpbit_compiler::pack::{pack, pack_for_host};
use sharpbit_data::Data;
use sharpbit_data::read::{Expected, Options, possible, results};
use sharpbit_data::scenes::Split;
use sharpbit_model::columns::Columns;
use sharpbit_model::input::{Input, Missing};
use sharpbit_model::{Context, ErrorKind, Model, Result, bail, error};
use sharpbit_trainer::checkpoint;

use super::classifier::Classifier;
use super::findings::Audit;
use super::gate::Gate;
use super::log::{LOG_FILE, Log, digest};
use super::terms::{Terms, Training, name_data, read_baseline};
use super::{
    AuditConfig, AuditTarget, DEFAULT_TIMEOUT_SECONDS, Event, report, run, score_predictions,
};
use crate::emulator::EmulatedBoard;
use crate::evaluate::{open_test_data, read_labelled_model};
use crate::link::serial::{DEFAULT_BAUD, Serial};
use crate::link::simulated::Simulated;
use crate::link::{Device, Port};
use crate::output::check_output;

/// How many inputs set the scale of the report's pictures.
const PICTURE_SAMPLE_COUNT: usize = 256;

/// The default is a simulated device, with nothing required and no report.
#[derive(Clone)]
pub struct AuditRequest {
    pub tested: AuditTarget,
    pub reading: Options,
    pub terms: Terms,
    pub gate: Gate,
    pub records: Records,
    /// A model to compare with, which runs on the host.
    pub baseline_path: Option<PathBuf>,
    pub seed: u64,
    pub baud: u32,
    /// How long to wait for a device that stops answering.
    pub timeout: Duration,
}

impl Default for AuditRequest {
    fn default() -> Self {
        Self {
            tested: AuditTarget::Simulated,
            reading: Options::default(),
            terms: Terms::default(),
            gate: Gate::default(),
            records: Records::default(),
            baseline_path: None,
            seed: 0,
            baud: DEFAULT_BAUD,
            timeout: Duration::from_secs(DEFAULT_TIMEOUT_SECONDS.into()),
        }
    }
}

#[derive(Clone, Default, clap::Args)]
pub struct Records {
    /// Write a report, and its twin FILE.json
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Keep every answer here [default: beside the model or in this folder, until the audit ends]
    #[arg(long, value_name = "FILE.jsonl")]
    pub log: Option<PathBuf>,
}

impl Records {
    /// Fails unless each output can be written, and is neither in `used_paths` nor another output.
    pub fn check_outputs(&self, mut used_paths: Vec<PathBuf>) -> Result<()> {
        let pages = self.report.iter().flat_map(|path| {
            [(path.clone(), report::REPORT_FILE), (report::twin_of(path), report::REPORT_JSON_FILE)]
        });
        for (output, kind) in pages.chain(self.log.clone().map(|path| (path, LOG_FILE))) {
            check_output(&output, kind, used_paths.iter().map(PathBuf::as_path))?;
            used_paths.push(output);
        }
        Ok(())
    }
}

impl AuditRequest {
    /// Audits the device that holds the model in `model_path`, on the file or generator `data_name`.
    pub fn audit_model(
        &self,
        model_path: &Path,
        data_name: &str,
        mut on_event: impl FnMut(Event),
    ) -> Result<Audit> {
        self.check_outputs(vec![
            model_path.to_owned(),
            checkpoint::path_for(model_path),
            data_name.into(),
        ])?;
        let model = read_labelled_model(model_path)?;
        let data = open_test_data(&model, data_name, self.get_reading(), true)?;
        on_event(Event::DataRead { data: &data, is_foreign: false });
        let baseline =
            self.baseline_path.as_deref().map(|path| read_baseline(path, &model)).transpose()?;
        let models = [(model_path, &model)]
            .into_iter()
            .chain(self.baseline_path.as_deref().zip(baseline.as_ref()));
        let config = AuditConfig::for_models(self, &Vec::from_iter(models), &data, data_name)?;
        with_port(&self.tested, Some(&model), self.baud, |port| {
            self.run_logged(&mut Device::connect(port, &model)?, &config, model_path, on_event)
        })
    }

    /// Audits firmware with a callback. It says what it takes and answers, and `data_name` is read to suit.
    pub fn audit_firmware(
        &self,
        data_name: &str,
        mut on_event: impl FnMut(Event),
    ) -> Result<Audit> {
        self.check_outputs(vec![data_name.into()])?;
        with_port(&self.tested, None, self.baud, |port| {
            let (mut device, signature) = Device::connect_foreign(port)?;
            on_event(Event::Identified(&signature));
            let (layout, label_names) = (signature.layout, &signature.label_names[..]);
            let expected = Expected {
                layout,
                label_names,
                columns: &Columns { has_classes: signature.one_class, ..Columns::default() },
                labelled: true,
                imported: false,
                input_range: None,
            };
            let data = Data::open(
                &[data_name.to_owned()],
                Split::Test,
                &self.get_reading(),
                Some(expected),
            )?;
            let input = Input::fit(
                layout,
                false,
                Missing::Median,
                &sample_inputs(&data).with_context(|| data_name)?,
            );
            on_event(Event::DataRead { data: &data, is_foreign: true });
            let classifier = Classifier::Foreign {
                label_names,
                one_class: signature.one_class,
                input: Some(&input),
            };
            let config =
                AuditConfig::new(self, classifier, &Training::default(), &data, data_name)?;
            self.run_logged(&mut device, &config, Path::new("sharpbit"), on_event)
        })
    }

    /// Audits a table of true and predicted labels. With no `predicted_columns`, their headings decide.
    pub fn audit_predictions(
        &self,
        path: &Path,
        predicted_columns: &[String],
        mut on_event: impl FnMut(Event),
    ) -> Result<Audit> {
        self.check_outputs(vec![path.to_owned()])?;
        let options =
            results::Options { reading: self.get_reading(), predicted: predicted_columns.to_vec() };
        let results::Results { mut file, answers, one_class } = results::read(path, &options)?;
        // A class that the file lacks is in the scope, and counts as failed.
        if let Some(list) = self.terms.possible.as_ref().filter(|_| one_class) {
            file.label_names.extend(possible::list_other_classes(list, &file.label_names)?);
        }
        let (label_names, data) = (&file.label_names.clone(), Data::File(file));
        on_event(Event::DataRead { data: &data, is_foreign: true });
        let classifier = Classifier::Foreign { label_names, one_class, input: None };
        let request = Self { tested: AuditTarget::Predictions(path.to_owned()), ..self.clone() };
        let name = &path.to_string_lossy();
        let config = AuditConfig::new(&request, classifier, &Training::default(), &data, name)?;
        self.finish(score_predictions(&config, &answers).map_err(name_data(name))?, &config)
    }

    fn get_reading(&self) -> Options {
        Options { within: self.terms.within.clone(), ..self.reading.clone() }
    }

    fn check_outputs(&self, mut input_paths: Vec<PathBuf>) -> Result<()> {
        input_paths
            .extend([&self.baseline_path, &self.terms.possible].into_iter().flatten().cloned());
        if let AuditTarget::Firmware { file, .. } = &self.tested {
            input_paths.push(file.clone());
        }
        self.records.check_outputs(input_paths)
    }

    /// Unless the user names a log, its name starts with `log_stem`.
    fn run_logged(
        &self,
        device: &mut Device,
        config: &AuditConfig,
        log_stem: &Path,
        mut on_event: impl FnMut(Event),
    ) -> Result<Audit> {
        let (digest, firmware) =
            (config.digest(), digest(&(config.tested.hash_firmware()?, device.hello())));
        let mut log = match &self.records.log {
            Some(path) => Log::open(path, &digest, &firmware)?,
            None => {
                let path = log_stem.with_added_extension(format!("audit-{}.jsonl", &digest[..8]));
                Log::open(&path, &digest, &firmware)
                    .inspect_err(|error| on_event(Event::NotResumable(error)))
                    .unwrap_or_default()
            }
        };
        let log_path = log.path().map(Path::to_owned);
        on_event(Event::Started {
            inference_count: config.design.inferences,
            resumed_count: log.resumed(),
        });
        let outcome = match run(device, config, &mut log, on_event) {
            Ok(audit) => Ok(self.finish(audit, config)?),
            Err(error) if matches!(error.kind(), ErrorKind::UnsoundAudit(_)) => {
                Err(name_data(&config.data_name)(error))
            }
            Err(error) => {
                let remedy = log_path.map_or_default(|path| {
                    format!(", and the same command resumes it from {}", path.display())
                });
                return Err(error.context(format!("the audit stopped{remedy}")));
            }
        };
        log.finish()?;
        log_path
            .filter(|_| self.records.log.is_none())
            .into_iter()
            .try_for_each(fs::remove_file)?;
        outcome
    }

    /// Judges the requirements, and writes the report.
    fn finish(&self, mut audit: Audit, config: &AuditConfig) -> Result<Audit> {
        audit.requirements = self.gate.judge(&audit);
        self.records.report.iter().try_for_each(|path| report::write(path, &audit, config))?;
        Ok(audit)
    }
}

/// Keeps the device running for as long as `work` has its port.
fn with_port<T>(
    tested: &AuditTarget,
    model: Option<&Model>,
    baud: u32,
    work: impl FnOnce(Box<dyn Port + '_>) -> Result<T>,
) -> Result<T> {
    let model = model.ok_or_else(|| error!(Options, [Port, Firmware], "a simulated device and the example firmware run a sharpbit model. Name its .sbit file before the data, or audit your own firmware, on a port or in the emulator"));
    let emulated = match tested {
        AuditTarget::Serial(port) => return work(Box::new(Serial::open(port, baud)?)),
        &AuditTarget::Emulator(board) => {
            EmulatedBoard::start(board, pack(model?, board.core(), board.budget())?.bytes())?
        }
        AuditTarget::Firmware { board, file } => EmulatedBoard::start_file(*board, file)?,
        AuditTarget::Simulated => {
            let image = pack_for_host(model?)?;
            let mut memory = vec![0; image.buffer_bytes() / 4];
            return work(Box::new(Simulated::new(image.bytes(), &mut memory)));
        }
        AuditTarget::Predictions(file) => {
            bail!(File(file), "it is a file, and has no port")
        }
    };
    work(Box::new(emulated))
}

/// A file's first inputs. A sharpbit model fills in missing readings, and here nothing would.
fn sample_inputs(data: &Data) -> Result<Vec<u8>> {
    let Some(file) = data.file() else { return Ok(Vec::new()) };
    let has_gap = |index: &usize| file.layout.numbers(file.input(*index)).any(f64::is_nan);
    if let Some(index) = (0..file.len()).find(has_gap) {
        bail!(
            Data,
            "row {}, counted from 0, has a missing reading. Write the value that the firmware would get there",
            file.row(index)
        );
    }
    Ok((0..file.len().min(PICTURE_SAMPLE_COUNT))
        .flat_map(|index| file.input(index))
        .copied()
        .collect())
}
