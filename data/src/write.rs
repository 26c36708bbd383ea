//! Generated scenes as an NPZ file.

use std::io::{BufWriter, Write};
use std::path::Path;

use npyz::WriterBuilder;
use sharpbit_model::Result;
use sharpbit_model::atomic::OutputKind;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use super::Generator;

/// The archive's comment, which tells it from an NPZ file of the user's data.
const COMMENT: &str = "sharpbit generate";
const SCENES_FILE: OutputKind = OutputKind {
    description: "a file of generated scenes",
    matches: |bytes| bytes.ends_with(COMMENT.as_bytes()),
};

/// Writes a generator's first `count` scenes, without holding them all in memory.
pub fn write_scenes(path: &Path, generator: &Generator, seed: u64, count: usize) -> Result<()> {
    const BLOCK: usize = 1024;
    let (shape, labels) = (generator.layout().shape, generator.label_names().len());
    // A fixed date makes the file the same for the same seed.
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(1))
        .last_modified_time(DateTime::default())
        .large_file(true);
    let draft = SCENES_FILE.create_draft(path, |file| {
        let mut archive = ZipWriter::new(BufWriter::new(file));
        let mut put = |name: &str, sides: &[usize], bytes: &mut dyn Iterator<Item = Vec<u8>>| {
            let sides: Vec<u64> = sides.iter().map(|&side| side as u64).collect();
            archive.start_file(format!("{name}.npy"), options)?;
            let builder = npyz::WriteOptions::<u8>::new().default_dtype().shape(&sides);
            let mut writer = builder.writer(BufWriter::new(&mut archive)).begin_nd()?;
            writer.extend(bytes.flatten())?;
            writer.finish()
        };
        let mut y = Vec::new();
        let mut x = (0..count).step_by(BLOCK).map(|first| {
            let rows = generator.scenes(seed, first..count.min(first + BLOCK));
            y.extend(rows.true_label_sets.iter().flat_map(|true_labels| {
                (0..labels).map(|label| u8::from(true_labels.contains(label)))
            }));
            rows.raw
        });
        put("x", &[count, shape.height, shape.width, shape.channels], &mut x)?;
        put("y", &[count, labels], &mut [y].into_iter())?;
        archive.set_comment(COMMENT)?;
        archive.finish()?.flush()
    });
    draft?.commit()
}
