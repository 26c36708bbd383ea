//! The images that a manifest names, resized to one shape.

use std::path::Path;

use image::imageops::FilterType;
use image::{DynamicImage, GenericImageView, ImageDecoder, ImageReader, ImageResult};
use rayon::prelude::*;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Context, Error, Result, bail, error, hints, limits};
use sharpbit_runtime::ReadingType;
use sharpbit_runtime::reference::layers::Shape;
use zerocopy::IntoBytes;

use super::limits::check_size;
use super::manifest::{Entry, Manifest};
use super::request::{Options, Request};
use crate::Dataset;

/// Larger images are shrunk to this longer side, unless a size is given.
const MAX_DEFAULT_SIDE: usize = 64;
/// How many images decide the background, and whether colour is likely.
const SAMPLE_COUNT: usize = 64;
/// The grey levels that may lie behind transparent pixels, in order of preference.
const BACKGROUNDS: [u8; 3] = [255, 0, 128];

struct Header {
    size: [usize; 2],
    is_16_bit: bool,
}

pub fn assemble(mut manifest: Manifest, request: Request) -> Result<Dataset> {
    let (mut set, entries) = manifest.list_entries(request)?;
    let (Request { options, expected }, subject) = (request, &manifest.frame.paths[0]);
    if options.window.is_some() {
        bail!(
            File(subject),
            [Window],
            "a window cuts a table with a row for each step. Leave it out"
        );
    }
    let headers = collect_in_order(entries.par_iter().map(|entry| read_header(&entry.path)))?;
    let deep_entry =
        entries.iter().zip(&headers).find(|(_, header)| header.is_16_bit).map(|(entry, _)| entry);
    let reading = if deep_entry.is_some() { ReadingType::I32 } else { ReadingType::U8 };
    let (mut layout, background) = match expected {
        Some(model)
            if !matches!(model.layout.shape.channels, 1 | 3) || model.layout.shape.width == 1 =>
        {
            bail!(
                File(subject),
                "it has images, and the model takes something else. Name data like its training data"
            );
        }
        Some(model) if model.imported && model.layout.reading != ReadingType::U8 => {
            bail!(
                File(subject),
                [Input = "u8"],
                "pixels are bytes, and the model takes other numbers. Import it with u8 readings if its input is a pixel less 128, or else give its inputs as an NPZ file"
            );
        }
        // The background marks a model that knows the depth of its training images.
        Some(model)
            if model.columns.conversion.background.is_some() && model.layout.reading != reading =>
        {
            let [actual, trained] = [reading, model.layout.reading]
                .map(|reading| if reading == ReadingType::U8 { 8 } else { 16 });
            let path = &deep_entry.unwrap_or(&entries[0]).path;
            bail!(
                File(path),
                "it has {actual} bits a pixel, and the model was trained on {trained}. Save it like the training images"
            );
        }
        Some(model) => {
            let reading =
                if model.layout.reading == ReadingType::U8 { ReadingType::U8 } else { reading };
            (Layout { reading, shape: model.layout.shape }, model.columns.conversion.background)
        }
        None => {
            let (has_colour, background) = inspect_sample(&entries)?;
            (
                choose_layout(&headers, reading, if has_colour { 3 } else { 1 }, options),
                Some(background),
            )
        }
    };
    let mut found = load_images(&entries, layout, background, &mut set.raw, subject)?;
    if found.has_colour && layout.shape.channels == 1 && expected.is_none() {
        layout = choose_layout(&headers, reading, 3, options);
        found = load_images(&entries, layout, background, &mut set.raw, subject)?;
    }

    let Shape { height, width, channels } = layout.shape;
    let count = |is_counted: &dyn Fn([usize; 2]) -> bool| {
        headers.iter().filter(|header| is_counted(header.size)).count()
    };
    let resized_count = count(&|size| size != [height, width]);
    let cropped_count =
        count(&|[rows, columns]| (rows * width).abs_diff(columns * height) > rows.max(columns));
    let notes = [
        (
            resized_count > 0,
            format!(
                "Resized to {height} × {width}: {resized_count} images, of which {cropped_count} are cropped about their centre."
            ),
        ),
        (
            found.has_alpha && background.is_some(),
            format!(
                "Transparent pixels lie on a grey level of {} out of 255.",
                background.unwrap_or(0)
            ),
        ),
        (
            found.has_colour && channels == 1,
            "Colour images are converted to grey, as the model takes them.".to_owned(),
        ),
    ];
    set.summary.hints.extend(hints![Size].into_iter().filter(|_| resized_count > 0));
    notes.into_iter().filter(|note| note.0).for_each(|note| set.summary.add_note(note.1));
    (set.layout, set.columns.conversion.background) = (layout, background);
    set.row_numbers = manifest.frame.rows.iter().map(|row| row.number).collect();
    set.ids = entries.into_iter().map(|entry| entry.id).collect();
    Ok(set)
}

/// The error is that of the first image that has one.
fn collect_in_order<T: Send>(
    results: impl IndexedParallelIterator<Item = Result<T>>,
) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

fn create_error(path: &Path, problem: impl std::fmt::Display) -> Error {
    error!(File(path), "{problem}. Save it again as PNG or JPEG, or remove it")
}

fn open_decoder(path: &Path) -> ImageResult<impl ImageDecoder> {
    let decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    Ok(decoder)
}

fn read_header(path: &Path) -> Result<Header> {
    use image::metadata::Orientation::*;
    let mut decoder = open_decoder(path).map_err(|error| create_error(path, error))?;
    let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
    let is_turned =
        matches!(decoder.orientation(), Ok(Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH));
    let size = if is_turned { [width, height] } else { [height, width] }.map(|side| side as usize);
    match colour.bytes_per_pixel() / colour.channel_count() {
        sample_bytes @ ..=2 => Ok(Header { size, is_16_bit: sample_bytes == 2 }),
        _ => Err(error!(
            File(path),
            "its pixels are floats. Save them with 16 bits, or as arrays in an NPZ file"
        )),
    }
}

fn open_image(path: &Path) -> Result<DynamicImage> {
    let open_upright = || -> ImageResult<DynamicImage> {
        let mut decoder = open_decoder(path)?;
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        Ok(image)
    };
    open_upright().map_err(|error| create_error(path, error))
}

/// Returns whether a sample of the images has colour, and the background that contrasts most with their drawings.
fn inspect_sample(entries: &[Entry]) -> Result<(bool, u8)> {
    let inspect_image = |entry: &Entry| {
        let (mut has_colour, mut is_transparent, mut ink, mut coverage) = (false, false, 0.0, 0.0);
        for [red, green, blue, alpha] in
            open_image(&entry.path)?.into_rgba8().pixels().map(|pixel| pixel.0)
        {
            has_colour |= alpha > 0 && (red != green || green != blue);
            is_transparent |= alpha < 255;
            ink += f64::from(alpha) * [red, green, blue].map(f64::from).iter().sum::<f64>() / 3.0;
            coverage += f64::from(alpha);
        }
        Ok((has_colour, (is_transparent && coverage > 0.0).then(|| ink / coverage)))
    };
    let sample = collect_in_order(
        entries.par_iter().step_by(entries.len().div_ceil(SAMPLE_COUNT)).map(inspect_image),
    )?;
    let measure_contrast = |background: &u8| {
        sample
            .iter()
            .filter_map(|image| image.1)
            .map(|ink| (ink - f64::from(*background)).abs() as u8)
            .min()
    };
    let background =
        BACKGROUNDS.into_iter().rev().max_by_key(measure_contrast).unwrap_or(BACKGROUNDS[0]);
    Ok((sample.iter().any(|image| image.0), background))
}

/// Keeps the median proportions.
fn choose_layout(
    headers: &[Header],
    reading: ReadingType,
    channels: usize,
    options: &Options,
) -> Layout {
    let mut sizes = Vec::from_iter(headers.iter().map(|header| header.size));
    let size = *sizes.select_nth_unstable(headers.len() / 2).1;
    let longer = size[0].max(size[1]);
    let scale_to = |side: usize| size.map(|len| ((len * side + longer / 2) / longer).max(2));
    let fits = |[height, width]: &[usize; 2]| {
        options
            .image_bytes
            .is_none_or(|max_bytes| height * width * channels * reading.size() <= max_bytes)
    };
    let [height, width] = options.size.unwrap_or_else(|| {
        (8..=MAX_DEFAULT_SIDE.min(longer))
            .rev()
            .map(scale_to)
            .find(fits)
            .unwrap_or(scale_to(longer.min(8)))
    });
    Layout { reading, shape: Shape { height, width, channels } }
}

#[derive(Clone, Copy, Default)]
struct Found {
    has_colour: bool,
    has_alpha: bool,
}

fn load_images(
    entries: &[Entry],
    layout: Layout,
    background: Option<u8>,
    raw: &mut Vec<u8>,
    subject: &Path,
) -> Result<Found> {
    if layout.shape.values() > limits::MAX_VALUES {
        bail!(
            File(subject),
            [Size],
            "its images come to over {} values each. Give a smaller size",
            limits::MAX_VALUES
        );
    }
    check_size(layout.shape.values() as u64 * entries.len() as u64, layout.reading.size() as u64)
        .in_file(subject)?;
    *raw = vec![0; entries.len() * layout.bytes()];
    let load_image = |(raw, entry): (&mut [u8], &Entry)| {
        let mut image = open_image(&entry.path)?;
        let has_alpha = image.has_alpha() && image.pixels().any(|(_, _, pixel)| pixel.0[3] < 255);
        if let Some(background) = background.filter(|_| has_alpha) {
            image = composite(image, background);
        }
        let image = image.resize_to_fill(
            layout.shape.width as u32,
            layout.shape.height as u32,
            FilterType::Triangle,
        );
        let has_colour = image.color().has_color()
            && image.to_rgb16().pixels().any(|pixel| pixel.0 != [pixel.0[0]; 3]);
        let widen = |values: Vec<u16>| {
            Vec::from_iter(values.into_iter().map(i32::from)).as_bytes().to_vec()
        };
        raw.copy_from_slice(&match (layout.reading, layout.shape.channels) {
            (ReadingType::U8, 1) => image.into_luma8().into_raw(),
            (ReadingType::U8, _) => image.into_rgb8().into_raw(),
            (_, 1) => widen(image.into_luma16().into_raw()),
            _ => widen(image.into_rgb16().into_raw()),
        });
        Ok(Found { has_colour, has_alpha })
    };
    let found = collect_in_order(raw.par_chunks_mut(layout.bytes()).zip(entries).map(load_image))?;
    Ok(Found {
        has_colour: found.iter().any(|image| image.has_colour),
        has_alpha: found.iter().any(|image| image.has_alpha),
    })
}

/// Lays the image on a grey level. That comes before resizing, which would spread the colour of transparent pixels.
fn composite(image: DynamicImage, background: u8) -> DynamicImage {
    let mut image = image.into_rgba16();
    for pixel in image.pixels_mut() {
        let alpha = u32::from(std::mem::replace(&mut pixel.0[3], u16::MAX));
        let behind = u32::from(background) * 257 * (0xffff - alpha);
        pixel.0[..3]
            .iter_mut()
            .for_each(|value| *value = ((u32::from(*value) * alpha + behind) / 0xffff) as u16);
    }
    image.into()
}
