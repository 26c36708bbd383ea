//! Data that a user names: files, or a generator.

use sharpbit_model::columns::Columns;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Result, bail, error};

use super::dataset::Dataset;
use super::generator::Generator;
use super::mixer::Mixer;
use super::read::{
    Expected, Options, {self},
};
use super::scenes::{Digits, Mix, Split};
use super::subset::Subset;

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a run holds only a few")]
pub enum Data {
    File(Dataset),
    Scenes(Generator),
}

impl Data {
    /// Opens files as one data set, or the given split of a generator such as `multi-digit:DIR`.
    pub fn open(
        names: &[String],
        split: Split,
        options: &Options,
        expected: Option<Expected>,
    ) -> Result<Self> {
        if let Some(first) = names.first().and_then(|name| name.strip_prefix("mix:")) {
            let rest = names[1..].iter().map(|name| name.trim_prefix("mix:"));
            let set = read::read(
                &Vec::from_iter([first].into_iter().chain(rest).map(str::to_owned)),
                options,
                expected.map(|expected| Expected { labelled: true, ..expected }),
            )?;
            let trained = expected.and_then(|expected| expected.columns.recorded?.mixed);
            return Ok(Self::Scenes(Generator::Mixer(Mixer::new(
                set,
                split,
                options.mix,
                trained,
            )?)));
        }
        if options.mix.is_some() {
            bail!(
                Options,
                [Mix],
                "the number of clips to mix belongs to the generator mix:MANIFEST. Name that as the data"
            );
        }
        let generator = names.iter().find_map(|name| match name.split_once(':')? {
            ("multi-digit", source) => Some((name, Mix::Any, source)),
            ("few-digit", source) => Some((name, Mix::Few, source)),
            _ => None,
        });
        let Some((name, mix, source)) = generator else {
            return read::read(names, options, expected).map(Self::File);
        };
        let reject = |problem: String| Err(error!(Options, "{name}: {problem}"));
        if names.len() > 1 {
            return reject("a generator cannot be used together with other data. Write its scenes to a file with `sharpbit generate`".into());
        }
        let generator = Generator::from(Digits::open(mix, source, split)?);
        match expected {
            Some(Expected { layout, .. }) if layout != generator.layout() => reject(format!(
                "each input is {}, and the model takes {layout}",
                generator.layout()
            )),
            Some(Expected { label_names, .. }) if label_names != generator.label_names() => reject(
                format!("its labels are the ten digits, and the model's are {label_names:?}"),
            ),
            _ => Ok(Self::Scenes(generator)),
        }
    }

    pub fn layout(&self) -> Layout {
        match self {
            Self::File(file) => file.layout,
            Self::Scenes(generator) => generator.layout(),
        }
    }

    pub fn label_names(&self) -> Vec<String> {
        match self {
            Self::File(file) => file.label_names.clone(),
            Self::Scenes(generator) => generator.label_names(),
        }
    }

    pub fn columns(&self) -> Columns {
        self.source().map(|file| file.columns.clone()).unwrap_or_default()
    }

    /// The file, or the one whose clips are mixed.
    pub fn source(&self) -> Option<&Dataset> {
        if let Self::Scenes(Generator::Mixer(mixer)) = self {
            Some(&mixer.set)
        } else {
            self.file()
        }
    }

    /// A hash of all that training depends on.
    pub fn fingerprint(&self) -> u64 {
        match self {
            Self::Scenes(generator) => generator.fingerprint() ^ generator.scope().len() as u64,
            Self::File(file) => file.fingerprint(),
        }
    }

    pub fn file(&self) -> Option<&Dataset> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    /// A file's first `count` inputs or all of them. A generator's first `count` or `scenes` for `seed`.
    pub fn part(&self, count: Option<usize>, scenes: usize, seed: u64) -> Subset<'_> {
        match self {
            Self::File(file) => Subset::File(
                file,
                (0..file.len().min(count.unwrap_or(usize::MAX)) as u32).collect(),
            ),
            Self::Scenes(generator) => Subset::Scenes {
                generator: generator.clone().into(),
                len: count.unwrap_or(scenes),
                seed,
            },
        }
    }
}
