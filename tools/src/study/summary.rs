//! A study's results over its seeds, as a table and as plots.

use plotters::prelude::*;
use serde::Serialize;
use sharpbit_model::atomic::OutputKind;
use sharpbit_model::{BoxedError, Error, Result};
use statrs::statistics::Statistics;

use super::measure::Measures;
use super::runs::{Part, Run};

const PLOT_SIZE: (u32, u32) = (560, 340);
pub const PLOT_FILE: OutputKind = OutputKind {
    description: "a study's plot",
    matches: |bytes| {
        bytes.starts_with(
            format!(
                r#"<svg width="{0}" height="{1}" viewBox="0 0 {0} {1}" "#,
                PLOT_SIZE.0, PLOT_SIZE.1
            )
            .as_bytes(),
        )
    },
};

const COLOURS: [RGBColor; 2] = [RGBColor(0x1f, 0x5f, 0xa8), RGBColor(0xc2, 0x57, 0x1a)];
pub const COLUMNS: [&str; 8] = [
    "model",
    "multiply-adds",
    "F1, hard",
    "wrong labels, hard",
    "F1, soft",
    "exact match, soft",
    "sharpness",
    "errors alike",
];

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub mean: f64,
    /// The sample's standard deviation. One seed has none.
    pub deviation: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub run: Run,
    pub epochs: usize,
    pub macs: usize,
    pub hard_f1: Option<Spread>,
    pub hard_wrong_labels: Option<Spread>,
    pub soft_f1: Option<Spread>,
    pub soft_exact_match: Option<Spread>,
    pub sharpness: Option<Spread>,
    pub likeness: Option<Spread>,
    pub f1_by_members: Vec<Option<Spread>>,
}

impl Row {
    pub fn new(run: Run, seeds: &[Measures]) -> Self {
        let over = |of: &dyn Fn(&Measures) -> Option<f64>| {
            let values: Vec<f64> = seeds.iter().map(of).collect::<Option<_>>()?;
            Some(Spread {
                mean: (&values).mean(),
                deviation: (values.len() > 1).then(|| values.std_dev()),
            })
        };
        Self {
            epochs: run.config.training.epochs.map_or(0, usize::from),
            run,
            macs: seeds[0].macs,
            hard_f1: over(&|seed| Some(seed.hard?.micro_f1)),
            hard_wrong_labels: over(&|seed| Some(seed.hard?.mean_wrong_labels)),
            soft_f1: over(&|seed| Some(seed.soft?.micro_f1)),
            soft_exact_match: over(&|seed| Some(seed.soft?.exact_match)),
            sharpness: over(&|seed| seed.sharpness),
            likeness: over(&|seed| seed.likeness),
            f1_by_members: (0..seeds[0].by_members.len())
                .map(|index| over(&|seed| Some(seed.by_members[index]?.micro_f1)))
                .collect(),
        }
    }

    pub fn cells(&self) -> [String; 8] {
        let cell = |spread: Option<Spread>| match spread {
            Some(Spread { mean, deviation: Some(deviation) }) => {
                format!("{mean:.3} ± {deviation:.3}")
            }
            Some(Spread { mean, .. }) => format!("{mean:.3}"),
            None => "-".to_owned(),
        };
        let [a, b, c, d, e, f] = [
            self.hard_f1,
            self.hard_wrong_labels,
            self.soft_f1,
            self.soft_exact_match,
            self.sharpness,
            self.likeness,
        ]
        .map(cell);
        [self.run.name.clone(), self.macs.to_string(), a, b, c, d, e, f]
    }
}

/// Each plot that the rows have points for: its file's name, and its SVG.
pub fn plots(rows: &[Row]) -> Result<Vec<(&'static str, String)>> {
    let on_lines = |part: Part| {
        rows.iter()
            .filter(move |row| row.run.part == part)
            .filter_map(|row| Some((row.run.line?, row)))
    };
    let added = on_lines(Part::Ablation).flat_map(|(line, row)| {
        (1..).zip(&row.f1_by_members).filter_map(move |(members, f1)| Some((line, members, (*f1)?)))
    });
    let epochs = on_lines(Part::Epochs)
        .filter_map(|(line, row)| Some((line, row.epochs, row.hard_f1.or(row.soft_f1)?)));
    let all: [(_, _, Vec<_>); 2] = [
        (
            "successive-addition.svg",
            ["members, with bagging", "F1, soft decoding"],
            added.collect(),
        ),
        ("epochs.svg", ["epochs of one member for all pairs", "F1"], epochs.collect()),
    ];
    all.into_iter()
        .filter(|plot| !plot.2.is_empty())
        .map(|(name, axes, points)| Ok((name, plot(axes, &points).map_err(Error::wrap)?)))
        .collect()
}

/// Means, with a bar of one standard deviation each way.
fn plot(axes: [&str; 2], points: &[(&str, usize, Spread)]) -> Result<String, BoxedError> {
    let reach = |spread: Spread| {
        [-1.0, 1.0].map(|side| spread.mean + side * spread.deviation.unwrap_or(0.0))
    };
    let ends = || points.iter().flat_map(|point| reach(point.2));
    let low = ends().fold(1.0, f64::min);
    let high = ends().fold(0.0, f64::max);
    let last = points.iter().map(|point| point.1).max().unwrap_or(1);
    let (mut svg, room) = (String::new(), 0.1 * (high - low) + 0.002);
    {
        let area = SVGBackend::with_string(&mut svg, PLOT_SIZE).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .margin(14)
            .x_label_area_size(42)
            .y_label_area_size(62)
            .build_cartesian_2d(0..last + 1, low - room..high + room)?;
        let font = ("sans-serif", 16);
        chart
            .configure_mesh()
            // With no light lines at all, plotters never finishes an axis of whole numbers.
            .max_light_lines(1)
            .light_line_style(TRANSPARENT)
            .x_desc(axes[0])
            .y_desc(axes[1])
            .y_labels(6)
            .label_style(font)
            .axis_desc_style(font)
            .draw()?;
        for (line, colour) in points.chunk_by(|a, b| a.0 == b.0).zip(COLOURS) {
            let style = colour.stroke_width(2);
            let drawn = chart.draw_series(LineSeries::new(
                line.iter().map(|point| (point.1, point.2.mean)),
                style,
            ))?;
            drawn
                .label(line[0].0)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
            chart.draw_series(line.iter().map(|&(_, x, f1)| {
                ErrorBar::new_vertical(x, reach(f1)[0], f1.mean, reach(f1)[1], colour.filled(), 7)
            }))?;
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::LowerRight)
            .background_style(WHITE)
            .label_font(font)
            .draw()?;
    }
    Ok(svg)
}
