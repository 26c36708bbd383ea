//! An input as a small image, for the report.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{ImageFormat, Rgb, RgbImage};
use sharpbit_model::input::Input;
use sharpbit_model::signal::Signal;
use sharpbit_runtime::reference::layers::Shape;

const MAX_SIDE: usize = 128;
const MAX_POINTS: usize = 240;
const COLOURS: [&str; 6] = ["#1f5fa8", "#c2571a", "#2c7d4f", "#8447a8", "#a8324a", "#6b7280"];

/// A data URL: an image as it is, a recording as its spectrogram, a series as a line for each channel, and features as bars.
pub fn url(input: &Input, raw: &[u8]) -> String {
    let (mut shape, mut values) = (input.layout.shape, input.activations(raw));
    if let Some(Shape { height: frames, channels: bands, .. }) =
        input.signal.as_ref().map(Signal::shape)
    {
        values = (0..bands)
            .rev()
            .flat_map(|band| values[band..].iter().step_by(bands).copied())
            .collect();
        shape = Shape { height: bands, width: frames, channels: 1 };
    }
    let (kind, bytes) = if shape.width > 1 {
        // Masks of 0 and 1 would be all black.
        let brightest = values.iter().copied().max().unwrap_or(0).max(1);
        values
            .iter_mut()
            .for_each(|value| *value = (u16::from(*value) * 255 / u16::from(brightest)) as u8);
        ("png", png(shape, &values))
    } else if shape.height > 1 {
        (
            "svg+xml",
            lines(shape.channels, &input.layout.numbers(raw).collect::<Vec<_>>()).into_bytes(),
        )
    } else {
        ("svg+xml", bars(&values, input.zero_point()).into_bytes())
    };
    format!("data:image/{kind};base64,{}", STANDARD.encode(bytes))
}

fn png(shape: Shape, values: &[u8]) -> Vec<u8> {
    let step = shape.height.max(shape.width).div_ceil(MAX_SIDE);
    let image = RgbImage::from_fn(
        shape.width.div_ceil(step) as u32,
        shape.height.div_ceil(step) as u32,
        |x, y| {
            let pixel = &values[(y as usize * shape.width + x as usize) * step * shape.channels..];
            Rgb([0, 1, 2].map(|channel| pixel[if shape.channels < 3 { 0 } else { channel }]))
        },
    );
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png).expect("writing to memory");
    bytes.into_inner()
}

fn svg(paths: String) -> String {
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 120 120" width="120" height="120" fill="none">{paths}</svg>"#
    )
}

/// Each channel has a lane, and its own scale.
fn lines(channels: usize, numbers: &[f64]) -> String {
    let (steps, lanes) = (numbers.len() / channels, channels.min(12));
    let lane = |channel: usize| {
        let values = || {
            numbers
                .iter()
                .skip(channel)
                .step_by(channels)
                .enumerate()
                .filter(|(_, value)| value.is_finite())
        };
        let (low, high) = values().fold((f64::MAX, f64::MIN), |(low, high), (_, &value)| {
            (low.min(value), high.max(value))
        });
        let point = |(step, value): (usize, &f64)| {
            let y =
                channel as f64 + 0.9 - 0.8 * (value - low) / (high - low).max(f64::MIN_POSITIVE);
            format!(
                "{:.1},{:.1} ",
                120.0 * step as f64 / (steps - 1) as f64,
                120.0 * y / lanes as f64
            )
        };
        let points: String = values().step_by(steps.div_ceil(MAX_POINTS)).map(point).collect();
        format!(r#"<polyline stroke="{}" points="{points}"/>"#, COLOURS[channel % COLOURS.len()])
    };
    svg((0..lanes).map(lane).collect())
}

/// Scaled features stand on their median.
fn bars(values: &[u8], zero_point: u8) -> String {
    let (base, unit) = match zero_point {
        0 => (110.0, 100.0 / f64::from(values.iter().copied().max().unwrap_or(0).max(1))),
        _ => (60.0, 0.45),
    };
    let width = 120.0 / values.len() as f64;
    let bar = |(index, &value): (usize, &u8)| {
        format!(
            "M{:.1} {base}v{:.1}",
            width * (index as f64 + 0.5),
            unit * (f64::from(zero_point) - f64::from(value))
        )
    };
    let path: String = values
        .iter()
        .enumerate()
        .filter(|bar| *bar.1 != zero_point)
        .take(8 * MAX_POINTS)
        .map(bar)
        .collect();
    svg(format!(
        r##"<path stroke="#aab" d="M0 {base}h120"/><path stroke="{}" stroke-width="{:.1}" d="{path}"/>"##,
        COLOURS[0],
        (0.7 * width).max(0.5)
    ))
}
