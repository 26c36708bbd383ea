//! `sharpbit demo`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use rust_decimal::Decimal;
use serde_json::{Value, json};
use sharpbit::audit::design_options::{DesignOptions, Method};
use sharpbit::audit::terms::Terms;
use sharpbit::audit::{AuditRequest, AuditTarget, Records};
use sharpbit::board::Board;
use sharpbit::emulator::EmulatedBoard;
use sharpbit::evaluate::Ndcg;
use sharpbit::output::create_directory;
use sharpbit_data::Data;
use sharpbit_data::scenes::{BUILT_IN, Digits, Mix, Split};
use sharpbit_trainer::config::Config;
use sharpbit_trainer::evaluation::Scoring;
use sharpbit_trainer::search;

use super::{Outcome, SCENE_COUNT, Target, audit, eval, train};

#[derive(clap::Args)]
pub struct Args {
    /// A folder with MNIST's four IDX files, instead of the small built-in digits
    #[arg(long, value_name = "DIR")]
    mnist: Option<String>,
    /// Audit this board's firmware in QEMU, instead of a simulated device
    #[arg(long, value_enum, value_name = "BOARD")]
    emulate: Option<Board>,
    /// Where model.sbit and report.html go
    #[arg(long, value_name = "DIR", default_value = "sharpbit-demo")]
    out: PathBuf,
    /// Epochs of 50,000 scenes [default: 12 on MNIST, 4 on the built-in digits]
    #[arg(long)]
    epochs: Option<NonZeroUsize>,
    /// Train and audit as Blake et al. do, with members narrow enough for a microcontroller
    #[arg(long)]
    paper: bool,
}

const PAPER_CONFIG: &str = include_str!("paper-demo.toml");

/// Returns the fixed-margin estimator with the published parameters.
fn create_paper_design() -> DesignOptions {
    let margin = Some(Decimal::new(19, 2));
    DesignOptions {
        method: Some(Method::FixedMargin),
        categories: Some(100),
        instances: Some(20),
        eps1: margin,
        eps2: margin,
        ..DesignOptions::default()
    }
}

pub fn run(args: Args) -> Result<Outcome> {
    let source = args.mnist.as_deref().unwrap_or(BUILT_IN);
    let training = Digits::open(Mix::Any, source, Split::Train)?.into();
    let test = Digits::open(Mix::Any, source, Split::Test)?.into();
    create_directory(&args.out)?;
    let (model_path, report) = (args.out.join("model.sbit"), args.out.join("report.html"));
    let records = Records { report: Some(report), log: None };
    records.check_outputs(Vec::new())?;
    if let Some(board) = args.emulate {
        // A missing emulator or target should show before minutes of training, not after.
        EmulatedBoard::start(board, &[0])?;
    }

    let target = Target { board: args.emulate, ..Target::default() };
    let (config, design_options, caveat) = match args.paper {
        true => (
            toml::from_str(PAPER_CONFIG)?,
            create_paper_design(),
            "The five members are narrower than the paper's, to fit the chip, and the scenes are ours.\n",
        ),
        false => (Config::default(), DesignOptions::default(), ""),
    };
    let train_options = search::TrainOptions {
        epochs: args.epochs.or(NonZeroUsize::new(4).filter(|_| args.mnist.is_none())),
        core: target.core(),
        budget: target.budget(),
        ..search::TrainOptions::of(config)
    };
    let trained = train::train(&Data::Scenes(training), None, &train_options, &model_path)?;

    let data = Data::Scenes(test);
    let scores =
        Scoring::of(&trained.model, Some(&trained.float), &data.part(None, SCENE_COUNT, 0))
            .scores();
    let tested = args.emulate.map_or(AuditTarget::Simulated, AuditTarget::Emulator);
    let terms = Terms { design_options, ..Terms::default() };
    let request = AuditRequest { tested, terms, records, ..AuditRequest::default() };
    let on_event = audit::create_reporter(&request);
    let audit = request.audit_model(&model_path, &format!("multi-digit:{source}"), on_event)?;
    let mut outcome = audit::create_outcome(&audit, &request)?;
    outcome.text = format!(
        "{caveat}On {SCENE_COUNT} test scenes:\n{}\n\n{}Model: {}",
        eval::format_scores(scores, &trained.model.coding, Ndcg::Usual),
        outcome.text,
        model_path.display()
    );
    let mut json: Value = serde_json::from_str(&outcome.json)?;
    json["exact_match"] = json!(scores.integer.exact_match);
    json["float_exact_match"] = json!(scores.float.map(|float| float.exact_match));
    json["macs"] = json!(trained.model.macs());
    Ok(Outcome { json: json.to_string(), ..outcome })
}
