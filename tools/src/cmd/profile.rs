//! `sharpbit profile`

use anyhow::Result;
use serde_json::json;
use sharpbit::link::Device;
use sharpbit::link::serial::{DEFAULT_BAUD, Serial};
use sharpbit::profile::{
    Profile, Spread, layer_names, {self},
};
use sharpbit_compiler::pack::pack;
use sharpbit_data::Rows;
use sharpbit_model::Model;
use sharpbit_model::integer::evaluate::Evaluator;

use super::{Outcome, Target, Trial, table};

const MOST_INPUTS: u64 = 1000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    trial: Trial,
    #[command(flatten)]
    target: Target,
    /// Read the clock of the device on this serial port, instead of counting in the emulator
    #[arg(long, conflicts_with_all = ["board", "core", "max_flash", "max_ram"])]
    port: Option<String>,
    #[arg(long, default_value_t = DEFAULT_BAUD)]
    baud: u32,
    /// How many inputs to measure
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u64).range(1..=MOST_INPUTS))]
    count: u64,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (model, data) = args.trial.open(false)?;
    let part = data.part(Some(args.count as usize), 0, args.trial.seed);
    let rows = part.rows(0..part.len());
    if let Some(port) = &args.port {
        return on_device(&model, &rows, port, args.baud);
    }
    let core = args.target.core();
    let chip = args.target.budget().get_chip(core);
    let image = pack(&model, core, args.target.budget())?;
    let profile = profile::measure_on_chip(&model, core, chip, &image, &rows.raw)?;
    Ok(Outcome { failed: profile.mismatches > 0, ..Outcome::new(describe(&profile), &profile)? })
}

fn describe(profile: &Profile) -> String {
    let cell = |count: Option<u64>| count.map_or("-".to_owned(), |count| count.to_string());
    let rows = profile.layers.iter().enumerate().map(|(index, layer)| {
        [
            format!("{index} {}", layer.name),
            layer.kernel.clone().unwrap_or_default(),
            layer.instructions.mean.to_string(),
            layer.instructions.worst.to_string(),
            cell(layer.cycles.map(|cycles| cycles.mean)),
            cell(layer.cycles_with_waits.map(|cycles| cycles.mean)),
            cell(layer.cycles_with_waits.map(|cycles| cycles.worst)),
            layer.latency_ms.map_or("-".to_owned(), |latency| format!("{latency:.3}")),
            layer.ram_bytes.to_string(),
            layer.flash_bytes.to_string(),
        ]
    });
    let cycles = profile
        .network_cycles
        .map(|cycles| format!(", in {cycles} modelled cycles"))
        .unwrap_or_default();
    let latency = match *profile {
        Profile {
            chip: Some(chip),
            megahertz: Some(megahertz),
            cycles_with_waits: Some(cycles),
            latency_ms: Some(latency),
            ..
        } => {
            format!(
                "\nLatency: {latency:.3} ms, or {cycles} cycles with the flash waits of an {chip} at {megahertz} MHz."
            )
        }
        _ => String::new(),
    };
    [
        format!(
            "Counted for {} on QEMU's {}, over {} inputs. Cycles are modelled, not measured.\n",
            profile.core, profile.machine, profile.inputs
        ),
        table(
            [
                "layer",
                "kernel",
                "instructions",
                "worst",
                "cycles",
                "with waits",
                "worst",
                "ms",
                "RAM",
                "flash",
            ],
            2,
            rows,
        ),
        format!(
            "\nInstructions: {} (worst {}). The network alone: {}{cycles}.{latency}",
            profile.instructions, profile.worst_instructions, profile.network_instructions
        ),
        format!(
            "RAM: {} bytes, with the input and {} of stack. Layers share it.",
            profile.ram_bytes, profile.stack_bytes
        ),
        format!(
            "Flash: {} bytes, with {} of runtime code.",
            profile.flash_bytes, profile.code_bytes
        ),
        format!("Inputs on which it differed from the host: {}", profile.mismatches),
    ]
    .join("\n")
}

fn on_device(model: &Model, rows: &Rows, port: &str, baud: u32) -> Result<Outcome> {
    let (mut device, host) = (
        Device::connect(Box::new(Serial::open(port, baud)?), model)
            .map_err(sharpbit::Error::from)?,
        Evaluator::new(model),
    );
    let names: Vec<&str> = layer_names(model).collect();
    let (mut totals, mut by_layer, mut mismatches) = (Vec::new(), vec![Vec::new(); names.len()], 0);
    for raw in rows.inputs() {
        let answer = device.infer(raw)?;
        mismatches += usize::from(!answer.agrees_with(&host, raw));
        totals.push(u64::from(answer.ticks));
        for (node, ticks) in by_layer.iter_mut().enumerate() {
            ticks.push(u64::from(device.time(node as u16)?));
        }
    }
    let (total, rate) = (Spread::of(totals.into_iter()), device.hello().ticks_per_second);
    let layers: Vec<_> = names
        .into_iter()
        .zip(by_layer.into_iter().map(|ticks| Spread::of(ticks.into_iter())))
        .collect();
    let cells = layers.iter().enumerate().map(|(index, (name, ticks))| {
        [format!("{index} {name}"), ticks.mean.to_string(), ticks.worst.to_string()]
    });
    let lines = [
        format!(
            "Ticks of the {rate} Hz clock of the device on {port}, over {} inputs.\n",
            rows.len()
        ),
        table(["layer", "ticks", "worst"], 1, cells),
        format!("\nOne inference: {} (worst {}).", total.mean, total.worst),
        format!("Inputs on which it differed from the host: {mismatches}"),
    ];
    let layers: Vec<_> =
        layers.iter().map(|(name, ticks)| json!({ "name": name, "ticks": ticks })).collect();
    let json = json!({ "ticks": total.mean, "worst_ticks": total.worst, "ticks_per_second": rate, "mismatches": mismatches, "layers": layers });
    Ok(Outcome { failed: mismatches > 0, ..Outcome::new(lines.join("\n"), json)? })
}
