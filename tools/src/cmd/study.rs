//! `sharpbit study`

use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sharpbit::audit::{
    AuditConfig, AuditRequest, log, {self},
};
use sharpbit::log;
use sharpbit::output::create_directory;
use sharpbit::study::measure::Measures;
use sharpbit::study::runs::{Part, Plan, Run};
use sharpbit::study::summary::{
    COLUMNS, Row, {self},
};
use sharpbit::train::TrainingSet;
use sharpbit_data::Data;
use sharpbit_data::read::{LabelKind, Options};
use sharpbit_data::scenes::Split;
use sharpbit_model::Model;
use sharpbit_model::atomic::{Draft, OutputKind};
use sharpbit_model::code::Task;
use sharpbit_trainer::config::Config;
use sharpbit_trainer::learn::Device;
use sharpbit_trainer::search::{
    TrainOptions, {self},
};

use super::data::{
    TrainingData, {self},
};
use super::{Outcome, SCENE_COUNT, table};

const PAGE_START: &str = "Means and standard deviations over";
const PAGE_FILE: OutputKind = OutputKind {
    description: "a study's table",
    matches: |bytes| bytes.starts_with(PAGE_START.as_bytes()),
};
const JSON_FILE: OutputKind = OutputKind {
    description: "a study's JSON",
    matches: |bytes| {
        String::from_utf8_lossy(bytes)
            .split_whitespace()
            .skip(1)
            .step_by(2)
            .take(2)
            .eq([r#""seeds":"#, r#""rows":"#])
    },
};
const MEASURES_FILE: OutputKind = OutputKind {
    description: "a run's measures",
    matches: |bytes| bytes.starts_with(br#"{"macs":"#),
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: TrainingData,
    /// Data to measure on [default: a generator's test images]
    #[arg(long, value_name = "DATA")]
    test: Option<String>,
    /// Where the table, the plots and the models go. A study goes on from what it finds there
    #[arg(short, long, value_name = "DIR", alias = "output", default_value = "sharpbit-study")]
    out: PathBuf,
    /// One member's network, head and training
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    #[arg(long)]
    epochs: Option<NonZeroUsize>,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    #[arg(long, default_value = "5")]
    members: NonZeroUsize,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "ablation,equal-macs,epochs")]
    parts: Vec<Part>,
    /// The model that transfer takes its backbone from [default: each seed's identity model]
    #[arg(long, value_name = "MODEL.sbit")]
    backbone: Option<PathBuf>,
    /// What to train on
    #[arg(long, value_enum, default_value = "cpu")]
    device: Device,
}

struct Study<'a> {
    data: &'a Data,
    test: &'a Data,
    directory: PathBuf,
    /// A hash of the data and of any backbone.
    sources: String,
    device: Device,
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut member = args.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    ensure!(
        member.task == Task::Labels && member.transfer.is_none(),
        "a study compares codes for labels. Remove `task` and `transfer` from the configuration"
    );
    let device = args.device.check().map(|()| args.device)?;
    let options = Options { label_kind: Some(LabelKind::Labels), ..args.data.get_options() };
    let data = Data::open(&args.data.names, Split::Train, &options, None)?;
    log!("{}", data::describe_data(&data, data::Detail::Brief));
    let name = args.test.clone().or(data.file().is_none().then(|| args.data.names[0].clone()));
    let training_set = TrainingSet { data, reading: options };
    let name = name.context("a study of a file needs data to measure on. Give --test")?;
    let (test, data) = (training_set.open_matching(&name)?, training_set.data);
    data::print_notes(&test);

    member.network = Some(member.network(data.layout().shape));
    member.training.epochs =
        args.epochs.or(member.training.epochs).or(NonZeroUsize::new(search::usual_epochs(&data)));
    let label_names = data.label_names();
    let plan = Plan {
        member,
        members: args.members,
        parts: &args.parts,
        input: data.layout().shape,
        label_names: &label_names,
    };
    let backbone = args.backbone.as_deref().map(Model::read).transpose()?.map(|model| model.hash());
    let study = Study {
        data: &data,
        test: &test,
        directory: args.out.join("models"),
        sources: log::digest(&(data.fingerprint(), test.fingerprint(), backbone)),
        device,
    };
    create_directory(&study.directory)?;
    let (page_path, json_path) = (args.out.join("study.md"), args.out.join("study.json"));
    PAGE_FILE.check_writable(&page_path)?;
    JSON_FILE.check_writable(&json_path)?;

    let of_seed = |seed: u64| {
        let identity = plan.runs(Path::new(""))?.swap_remove(0);
        let runs =
            plan.runs(&args.backbone.clone().unwrap_or(study.path(&identity, seed, "sbit")))?;
        let mut measures = vec![study.measure(&identity, seed)?];
        measures.extend(
            device.map_parallel(runs[1..].iter().collect(), |run| study.measure(run, seed))?,
        );
        Ok(measures)
    };
    let seeds: Vec<Vec<Measures>> =
        device.map_parallel::<_, _, anyhow::Error>((0..args.seeds).collect(), of_seed)?;
    let row = |(index, run): (usize, Run)| {
        Row::new(run, &seeds.iter().map(|seed| seed[index].clone()).collect::<Vec<_>>())
    };
    let rows: Vec<Row> = plan.runs(Path::new(""))?.into_iter().enumerate().map(row).collect();

    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let mut page = format!(
        "{PAGE_START} {} seeds, of integer models on test data. F1 is the micro average.\n\n",
        args.seeds
    );
    page +=
        &(line(&COLUMNS.map(str::to_owned)) + "|---|" + &"--:|".repeat(COLUMNS.len() - 1) + "\n");
    page.extend(rows.iter().map(|row| line(&row.cells())));
    let mut drafts = Vec::new();
    for (name, svg) in summary::plots(&rows)? {
        drafts.push(
            summary::PLOT_FILE
                .create_draft(&args.out.join(name), |file| file.write_all(svg.as_bytes()))?,
        );
        page += &format!("\n![{name}]({name})\n");
    }
    let json = json!({ "seeds": args.seeds, "rows": rows });
    drafts.push(PAGE_FILE.create_draft(&page_path, |file| file.write_all(page.as_bytes()))?);
    drafts.push(JSON_FILE.create_draft(&json_path, |file| write!(file, "{json:#}"))?);
    Draft::commit_all(drafts)?;
    Outcome::new(
        format!(
            "{}\n\nWrote study.md, study.json and the plots in {}",
            table(COLUMNS, 1, rows.iter().map(Row::cells)),
            args.out.display()
        ),
        json,
    )
}

impl Study<'_> {
    /// Its name has a hash of all that the run depends on, so another study never takes it for its own.
    fn path(&self, run: &Run, seed: u64, extension: &str) -> PathBuf {
        let words: Vec<&str> = run
            .name
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let pretrained = run.config.transfer.as_deref().map(Path::file_name);
        let hash = log::digest(&(
            &self.sources,
            Config { transfer: None, ..run.config.clone() },
            pretrained,
            env!("CARGO_PKG_VERSION"),
        ));
        self.directory.join(format!("{}-seed-{seed}-{}.{extension}", words.join("-"), &hash[..8]))
    }

    fn measure(&self, run: &Run, seed: u64) -> Result<Measures> {
        let (path, results) = (self.path(run, seed, "sbit"), self.path(run, seed, "json"));
        if let Some(done) = fs::read(&results)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .filter(|_| path.is_file())
        {
            return Ok(done);
        }
        let train_options =
            TrainOptions { seed, device: self.device, ..TrainOptions::of(run.config.clone()) };
        let model = search::train(self.data, None, &train_options, &path, &mut |_| ())
            .with_context(|| run.name.clone())?
            .model;
        let request = AuditRequest { seed, ..AuditRequest::default() };
        let audit_config =
            AuditConfig::for_models(&request, &[(&path, &model)], self.test, "the test data")
                .inspect_err(|error| log!("No audit: {error}"));
        let sharpness = audit_config
            .ok()
            .map(|audit_config| audit::claim_on_host(&audit_config))
            .transpose()?;
        let measures = Measures::new(&model, &self.test.part(None, SCENE_COUNT, 0), sharpness);
        MEASURES_FILE.write(&results, &serde_json::to_vec(&measures)?)?;
        log!("Seed {seed}: {}", run.name);
        Ok(measures)
    }
}
