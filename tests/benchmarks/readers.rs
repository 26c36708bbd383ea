//! How each reader's time grows with ten times the rows, columns or files. Linear growth is a ratio of 10.
//!
//! `cargo bench --bench readers`

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use image::{GrayImage, Luma};
use npyz::WriterBuilder;
use serde_json::json;
use sharpbit_data::read::{Options, Span, read};

const REPEAT_COUNT: usize = 3;

/// Writes data of the given size into a directory, and returns the name to read there.
type Writer = fn(&Path, usize) -> Result<&'static str>;

const CASES: [(&str, usize, Writer); 17] = [
    ("CSV, rows", 50_000, |directory, size| write_csv(directory, size, 20)),
    ("CSV, columns", 2000, |directory, size| write_csv(directory, 100, size)),
    ("CSV, files", 100, write_tables),
    ("ARFF, rows", 50_000, |directory, size| write_arff(directory, size, 20)),
    ("ARFF, columns", 2000, |directory, size| write_arff(directory, 100, size)),
    ("LIBSVM, rows", 50_000, |directory, size| write_libsvm(directory, size, 20)),
    ("LIBSVM, columns", 2000, |directory, size| write_libsvm(directory, 100, size)),
    ("NPY, rows", 50_000, |directory, size| write_npy(directory, size, 20)),
    ("NPY, columns", 2000, |directory, size| write_npy(directory, 100, size)),
    ("matrix and label files, rows", 5000, write_matrix),
    ("continuous log, rows", 100_000, write_log),
    ("WISDM, rows", 100_000, write_wisdm),
    ("serial logs, rows", 10_000, |directory, size| write_serial_logs(directory, 10, size)),
    ("serial logs, files", 1000, |directory, size| write_serial_logs(directory, size, 100)),
    ("Edge Impulse JSON, files", 1000, write_edge_impulse),
    ("WAV with a manifest, files", 1000, write_sounds),
    ("PNG, files", 1000, write_images),
];

fn get_reading(row: usize, column: usize) -> f32 {
    ((row * 7919 + column * 104_729 + row * column) % 2001) as f32 / 8.0 - 125.0
}

fn join(count: usize, separator: &str, format_item: impl FnMut(usize) -> String) -> String {
    Vec::from_fn(count, format_item).join(separator)
}

fn format_rows(row_count: usize, column_count: usize) -> String {
    join(row_count, "\n", |row| {
        format!(
            "{},{}",
            join(column_count, ",", |column| get_reading(row, column).to_string()),
            row % 2
        )
    })
}

fn write_file(directory: &Path, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
    let path = directory.join(name);
    fs::create_dir_all(path.with_file_name(""))?;
    Ok(fs::write(path, bytes)?)
}

fn write_csv(directory: &Path, row_count: usize, column_count: usize) -> Result<&'static str> {
    let header = join(column_count, ",", |column| format!("f{column}"));
    write_file(
        directory,
        "rows.csv",
        format!("{header},label\n{}", format_rows(row_count, column_count)),
    )
    .map(|()| "rows.csv")
}

fn write_tables(directory: &Path, file_count: usize) -> Result<&'static str> {
    (0..file_count)
        .try_for_each(|file| {
            write_file(
                directory,
                &format!("{file}.csv"),
                format!("a,b,c,label\n{}", format_rows(100, 3)),
            )
        })
        .map(|()| "")
}

fn write_arff(directory: &Path, row_count: usize, column_count: usize) -> Result<&'static str> {
    let attributes = join(column_count, "\n", |column| format!("@attribute f{column} numeric"));
    let text = format!(
        "@relation r\n{attributes}\n@attribute label {{0,1}}\n@data\n{}",
        format_rows(row_count, column_count)
    );
    write_file(directory, "rows.arff", text).map(|()| "rows.arff")
}

fn write_libsvm(directory: &Path, row_count: usize, column_count: usize) -> Result<&'static str> {
    let format_row = |row| {
        format!(
            "{} {}",
            row % 2,
            join(column_count, " ", |column| format!(
                "{}:{}",
                column + 1,
                get_reading(row, column)
            ))
        )
    };
    write_file(directory, "rows.svm", join(row_count, "\n", format_row)).map(|()| "rows.svm")
}

fn write_npy(directory: &Path, row_count: usize, column_count: usize) -> Result<&'static str> {
    for (name, width) in [("x.npy", column_count), ("y.npy", 1)] {
        let (options, mut bytes) = (
            npyz::WriteOptions::<f32>::new()
                .default_dtype()
                .shape(&[row_count as u64, width as u64]),
            Vec::new(),
        );
        let mut writer = options.writer(&mut bytes).begin_nd()?;
        writer.extend((0..row_count * width).map(|index| {
            if width == 1 { (index % 2) as f32 } else { get_reading(index / width, index % width) }
        }))?;
        writer.finish()?;
        write_file(directory, name, bytes)?;
    }
    Ok("x.npy")
}

fn write_matrix(directory: &Path, row_count: usize) -> Result<&'static str> {
    write_file(directory, "y_train.txt", join(row_count, "\n", |row| (1 + row % 6).to_string()))?;
    write_file(
        directory,
        "X_train.txt",
        join(row_count, "\n", |row| {
            join(100, " ", |column| format!("{:e}", get_reading(row, column)))
        }),
    )
    .map(|()| "X_train.txt")
}

fn write_log(directory: &Path, row_count: usize) -> Result<&'static str> {
    let rows = join(row_count, "\n", |row| {
        format!("{},{},{}", 10 * row, get_reading(row, 0), row / 1000 % 2)
    });
    write_file(directory, "log.csv", format!("time_ms,sway,label\n{rows}")).map(|()| "log.csv")
}

fn write_wisdm(directory: &Path, row_count: usize) -> Result<&'static str> {
    let format_row = |row: usize| {
        format!(
            "{},{},{},{};",
            1 + row / 20_000,
            ["Jogging", "Walking"][row / 2000 % 2],
            50_000_000 * row,
            join(3, ",", |axis| get_reading(row, axis).to_string())
        )
    };
    write_file(directory, "raw.txt", join(row_count, "\n", format_row)).map(|()| "raw.txt")
}

fn write_serial_logs(
    directory: &Path,
    file_count: usize,
    row_count: usize,
) -> Result<&'static str> {
    let text = join(row_count, "\n", |row| {
        format!("ax:{},ay:{}", get_reading(row, 0), get_reading(row, 1))
    });
    (0..file_count)
        .try_for_each(|file| write_file(directory, &format!("class{}/{file}.txt", file % 2), &text))
        .map(|()| "")
}

fn write_edge_impulse(directory: &Path, file_count: usize) -> Result<&'static str> {
    let values = Vec::from_fn(100, |row| [0, 1].map(|axis| get_reading(row, axis)));
    let text = json!({ "payload": { "interval_ms": 10, "sensors": [{ "name": "x" }, { "name": "y" }], "values": values } }).to_string();
    (0..file_count)
        .try_for_each(|file| {
            write_file(directory, &format!("{}.{file}.json", ["idle", "wave"][file % 2]), &text)
        })
        .map(|()| "")
}

/// Each is a quarter of a second at 16 kHz.
fn write_sounds(directory: &Path, file_count: usize) -> Result<&'static str> {
    let header = b"RIFF\x64\x1f\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\x40\x1f\0\0";
    let samples = (0..4000).flat_map(|index| (get_reading(index, 1) as i16 * 40).to_le_bytes());
    let bytes = Vec::from_iter(header.iter().copied().chain(samples));
    (0..file_count)
        .try_for_each(|file| write_file(directory, &format!("audio/{file}.wav"), &bytes))?;
    let rows = join(file_count, "\n", |file| format!("{file}.wav,{}", ["hum", "knock"][file % 2]));
    write_file(directory, "meta/clips.csv", format!("file,label\n{rows}"))
        .map(|()| "meta/clips.csv")
}

fn write_images(directory: &Path, file_count: usize) -> Result<&'static str> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    GrayImage::from_fn(32, 32, |x, y| Luma([(x * y) as u8]))
        .write_to(&mut bytes, image::ImageFormat::Png)?;
    (0..file_count)
        .try_for_each(|file| {
            write_file(directory, &format!("class{}/{file}.png", file % 2), bytes.get_ref())
        })
        .map(|()| "")
}

/// Returns the shortest of a few times.
fn measure_reading(write_data: Writer, size: usize) -> Result<Duration> {
    let directory = tempfile::tempdir()?;
    let name = write_data(directory.path(), size)?;
    let options =
        Options { window: (name == "log.csv").then_some(Span::Steps(100)), ..Options::default() };
    let names = [directory.path().join(name).display().to_string()];
    (0..REPEAT_COUNT).try_fold(Duration::MAX, |shortest, _| {
        let start = Instant::now();
        read(&names, &options, None)?;
        Ok(shortest.min(start.elapsed()))
    })
}

fn main() -> Result<()> {
    println!("| reader | size | ms | ms at ten times the size | ratio |\n|---|--:|--:|--:|--:|");
    for (name, size, write_data) in CASES {
        let [small, large] =
            [measure_reading(write_data, size)?, measure_reading(write_data, 10 * size)?]
                .map(|time| 1e3 * time.as_secs_f64());
        println!("| {name} | {size} | {small:.1} | {large:.1} | {:.1} |", large / small);
    }
    Ok(())
}
