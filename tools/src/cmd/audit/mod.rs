//! `sharpbit audit`

mod printed;
mod target;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use sharpbit::audit::findings::Audit;
use sharpbit::audit::gate::Gate;
use sharpbit::audit::terms::Terms;
use sharpbit::audit::{AuditRequest, AuditTarget, DEFAULT_TIMEOUT_SECONDS, Event, Records, report};
use sharpbit::link::serial::DEFAULT_BAUD;
use sharpbit::log;
use sharpbit_data::read::{LabelKind, Options};
use target::TargetArgs;

use super::data::{Reading, first_of, print_notes};
use super::{Outcome, progress_bar};

#[derive(clap::Args)]
pub struct Args {
    /// A .sbit file. Leave it out for firmware that answers through a callback
    model: Option<PathBuf>,
    /// A data file, a folder of images or WAV files, or a generator such as multi-digit:DIR, whose test images are used
    data: Option<String>,
    #[command(flatten)]
    reading: Reading,
    /// The seed of all that is drawn at random
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    target: TargetArgs,
    /// With --emulate: run your own firmware instead of the example
    #[arg(long, value_name = "FILE.elf")]
    firmware: Option<PathBuf>,
    #[command(flatten)]
    predicted: Predicted,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    gate: Gate,
    /// Compare with this model, which runs on this computer on the same inputs
    #[arg(long, value_name = "MODEL.sbit", alias = "compare")]
    against: Option<PathBuf>,
    #[command(flatten)]
    records: Records,
    #[arg(long, default_value_t = DEFAULT_BAUD, value_parser = clap::value_parser!(u32).range(1..))]
    baud: u32,
    /// How long to wait for a device that stops answering
    #[arg(long, default_value_t = DEFAULT_TIMEOUT_SECONDS, value_name = "SECONDS")]
    wait: u32,
}

/// How to read a file of predictions.
#[derive(clap::Args)]
#[group(multiple = true, conflicts_with = "model")]
pub struct Predicted {
    /// With --predictions: the predicted column for each of --labels [default: by their headings]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    predicted: Vec<String>,
    /// With --predictions: what a row holds [default: classes, unless a row lists several labels]
    #[arg(long, value_enum)]
    task: Option<LabelKind>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let request = AuditRequest {
        tested: args.target.subject(args.firmware)?,
        reading: Options { label_kind: args.predicted.task, ..args.reading.options() },
        terms: args.terms,
        gate: args.gate,
        records: args.records,
        baseline_path: args.against,
        seed: args.seed,
        baud: args.baud,
        timeout: Duration::from_secs(args.wait.into()),
    };
    let is_model =
        |path: &Path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("sbit"));
    let on_event = create_reporter(&request);
    let audit = match (&request.tested, args.model, args.data) {
        (AuditTarget::Predictions(path), ..) => {
            request.audit_predictions(path, &args.predicted.predicted, on_event)
        }
        (_, Some(model), Some(data)) => request.audit_model(&model, &data, on_event),
        // A lone name is the data's.
        (_, Some(data), None) if !is_model(&data) && request.baseline_path.is_none() => {
            request.audit_firmware(&data.to_string_lossy(), on_event)
        }
        _ => bail!(
            "name the model and its test data, as in `sharpbit audit MODEL.sbit DATA`. Firmware with a callback takes the data alone, and no --against"
        ),
    };
    create_outcome(&audit?, &request)
}

/// Returns a callback that prints an audit's progress. Its bar is cleared when it is dropped.
pub(super) fn create_reporter(request: &AuditRequest) -> impl FnMut(Event) {
    let mut bar = ProgressBar::hidden();
    move |event| match event {
        Event::Identified(signature) => log!("The firmware takes {}.", signature.layout),
        Event::DataRead { data, is_foreign } => {
            let features = data.columns().features;
            if is_foreign {
                log!("Labels: {}.", first_of(data.label_names().into_iter()));
            }
            if is_foreign && !features.is_empty() {
                log!("Features, as sent: {}.", first_of(features.iter().map(ToString::to_string)));
            }
            print_notes(data);
        }
        Event::NotResumable(error) => log!("This audit cannot be resumed: {error:#}"),
        Event::Started { inference_count, resumed_count } => {
            log!("Auditing {}", request.tested.description());
            if resumed_count > 0 {
                log!("Resuming after {resumed_count} answers.");
            }
            bar = progress_bar(inference_count);
        }
        Event::Answered => bar.inc(1),
        Event::Restarted => bar.suspend(|| {
            log!("The device no longer gives the logged answers, so the audit starts afresh.")
        }),
        Event::Waiting => bar.suspend(|| {
            log!(
                "The device is not answering. Check its cable, or reset it. Waiting {} s.",
                request.timeout.as_secs()
            )
        }),
    }
}

pub(super) fn create_outcome(audit: &Audit, request: &AuditRequest) -> Result<Outcome> {
    let mut lines = printed::describe(audit);
    lines.extend(
        request.records.report.iter().map(|path| {
            format!("Report: {} and {}", path.display(), report::twin_of(path).display())
        }),
    );
    Ok(Outcome { failed: audit.failed(), ..Outcome::new(lines.join("\n") + "\n", audit)? })
}
