//! `sharpbit inspect`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use sharpbit_compiler::pack::pack;
use sharpbit_model::Model;
use sharpbit_model::code::Decoder;
use sharpbit_model::integer::hex;
use sharpbit_runtime::confidence;
use sharpbit_trainer::checkpoint;

use super::data::first_of;
use super::{Outcome, Target, table};

#[derive(clap::Args)]
pub struct Args {
    /// A .sbit file
    model: PathBuf,
    /// Print the configuration that it was trained with, for `train --config`
    #[arg(long)]
    config: bool,
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (model, core) = (Model::read(&args.model)?, args.target.core());
    if args.config {
        let config = checkpoint::read(&checkpoint::path_for(&args.model), &model)?.config;
        return Outcome::new(config.to_toml(), config);
    }
    let image = pack(&model, core, args.target.budget())?;
    let rows = model.nodes.iter().zip(&image.nodes).enumerate().map(|(index, (node, plan))| {
        let (stage, shape) = (node.get_stage(&model.nodes), node.get_output().shape);
        let window = node
            .operator
            .get_window()
            .map(|window| format!("{:?} by {:?}", window.size, window.stride));
        [
            format!("{index} {}", node.operator.get_name()),
            window.unwrap_or_default(),
            format!("{} × {} × {}", shape.height, shape.width, shape.channels),
            plan.kernel.map_or_default(|kernel| format!("{kernel:?}")),
            format!("{}%", node.get_output().density),
            stage.weights().to_string(),
            stage.macs().to_string(),
        ]
    });
    let (coding, distance) = (&model.coding, model.coding.code.distance());
    let search = model.decoding().search.map_or("list", |search| search.name());
    let members = model.nodes.iter().filter(|node| node.operator.is_head()).count();
    let signal = model.input.signal.as_ref().zip(model.columns.recorded).map(|(signal, recorded)| {
        let thresholds = signal.thresholds.iter().map(|scores| scores.map(|score| (f64::from(confidence(score)) * 1e3).round() / 1e3));
        json!({
            "features": recorded.features,
            "hertz": recorded.hertz(),
            "framing": signal.framing,
            "width": signal.shape().channels,
            "thresholds": model.label_names.iter().cloned().zip(thresholds.map(Vec::from)).collect::<Value>(),
            "stream_bytes": image.stream_bytes,
        })
    });
    let json = json!({
        "hash": hex(&model.hash()),
        "input": model.input.layout,
        "features": model.columns.features.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "window": model.columns.window.map(|[len, hop]| json!({ "rows": len, "hop": hop })),
        "signal": signal,
        "group": model.columns.group,
        "labels": model.label_names,
        "code": model.coding.code.name(),
        "task": coding.task.get_name(),
        "minimum_distance": distance,
        "members": members,
        "search": search,
        "true_labels": coding.count.as_ref().map(|count| [count.least, count.most]),
        "outputs": model.coding.outputs(),
        "decoder": model.coding.decoder,
        "exact_decoder": model.coding.decoder != Decoder::Listed,
        "prior_categories": model.coding.prior.len(),
        "macs": model.macs(),
        "model_bytes": model.to_bytes().len(),
        "core": core.to_string(),
        "arena_bytes": image.summary.arena_bytes,
        "ram_bytes": image.ram_bytes(),
        "flash_bytes": image.flash_bytes(),
    });
    let reach = coding.task.describe(coding);
    let lines = [
        format!("Model {}, {} bytes", hex(&model.hash()), json["model_bytes"]),
        format!("Input: {}", model.input.layout),
        match model.columns.features.iter().map(ToString::to_string) {
            names if let Some(signal) = &signal => format!(
                "Features: {} frames of {}, {}, at {}. Channels: {}.\nA stream needs {} bytes, and answers every {} frames. Thresholds: {}",
                signal["framing"]["frames"],
                signal["width"],
                signal["features"],
                signal["hertz"]
                    .as_f64()
                    .map_or("an unknown rate".to_owned(), |rate| format!("{rate} Hz")),
                if names.len() == 0 { "as recorded".to_owned() } else { first_of(names) },
                signal["stream_bytes"],
                signal["framing"]["hop"],
                signal["thresholds"]
            ),
            names if names.len() == 0 => "Features: as in the training data".to_owned(),
            names => format!("Features, in order (--json has all): {}", first_of(names)),
        },
        format!("Labels: {:?}", model.label_names),
        format!(
            "Code: {}, {} outputs, minimum distance {}. Members: {members}.\nDecoder: {}, by {search}. {reach}\n",
            model.coding.code.name(),
            model.coding.outputs(),
            distance.map_or("too long to find".to_owned(), |distance| distance.to_string()),
            json["decoder"]
        ),
        table(
            ["layer", "window", "output", "kernel", "not zero", "weights", "multiply-adds"],
            4,
            rows,
        ),
        format!("\n{} multiply-adds. {}", model.macs(), super::pack::sizes(&image, core)),
    ];
    Outcome::new(lines.join("\n"), json)
}
