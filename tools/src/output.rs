//! Where commands write.

use std::fs;
use std::path::Path;

use sharpbit_model::atomic::OutputKind;
use sharpbit_model::{Context, Result, ensure};

/// With those above it. It may exist already.
pub fn create_directory(directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)
        .with_context(|| format!("cannot make the folder {}", directory.display()))
}

/// Fails before any work if `output` cannot be written, or would replace one of `inputs`.
pub fn check_output<'a>(
    output: &Path,
    kind: OutputKind,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let same = |input: &Path| {
        input == output
            || input
                .canonicalize()
                .is_ok_and(|input| output.canonicalize().is_ok_and(|output| output == input))
    };
    ensure!(
        !inputs.into_iter().any(same),
        File(output),
        "it is also an input. Write to another file"
    );
    kind.check_writable(output)
}

/// Returns `text` with each character that a terminal would act on written as `\uXXXX`, which JSON reads back.
pub fn escape_line(text: &str) -> String {
    // The ranges have the line and paragraph separators and the bidirectional overrides.
    let is_control = |character: char| {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_control(character) {
            true => escaped += &format!("\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Applies [`escape_line`] to each line.
pub fn escape_lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(escape_line)).join("\n")
}

/// How many items a list shows before it counts the rest.
#[derive(Clone, Copy)]
pub enum Detail {
    Brief = 8,
    Full = 1000,
}

impl Detail {
    /// `count` includes any that `items` lacks.
    pub fn join_items(self, items: impl Iterator<Item = String>, count: usize) -> String {
        let shown = Vec::from_iter(items.take(self as usize).map(|item| escape_line(&item)));
        match count - shown.len() {
            0 => shown.join(", "),
            hidden_count => format!("{} and {hidden_count} more", shown.join(", ")),
        }
    }

    pub fn format_list(self, items: impl ExactSizeIterator<Item = String>) -> String {
        let count = items.len();
        self.join_items(items, count)
    }
}

/// The first few of `items`.
pub fn first_of(items: impl ExactSizeIterator<Item = String>) -> String {
    Detail::Brief.format_list(items)
}

/// Writes a line to standard error. Unlike `eprintln!` it ignores a failed write, so a closed pipe loses no work.
#[macro_export]
macro_rules! log {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), "{}", $crate::output::escape_lines(&format!($($argument)*)));
    }};
}
