//! What can go wrong on the host: a kind with its values, the file and location, and the options that can settle it.

mod hint;

use std::fmt::{
    Display, {self},
};
use std::io;
use std::path::{Path, PathBuf};

pub use hint::{Hint, OptionName};

use crate::target::Core;

pub type Result<T, E = Error> = std::result::Result<T, E>;
pub type BoxedError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    #[error("{0}")]
    Io(io::Error),
    /// The content of a file or of a data set is wrong, or ambiguous.
    #[error("{0}")]
    Data(String),
    /// The options or the configuration contradict each other, or the data.
    #[error("{0}")]
    Options(String),
    #[error("it comes to {count} {name}, and the limit is {max}. Make it smaller")]
    LimitExceeded { name: &'static str, count: usize, max: usize },
    #[error(
        "the model needs at least {need} bytes of {resource} on {core}, and the limit is {limit}. Raise the limit, or use a smaller network or smaller inputs"
    )]
    DoesNotFit { resource: &'static str, core: Core, need: usize, limit: usize },
    #[error(
        "training diverged in epoch {epoch}. Lower `learning-rate` under [training] in the configuration"
    )]
    Diverged { epoch: usize },
    #[error("the model is not valid: {0}")]
    InvalidModel(String),
    /// A part of a model from another framework has no counterpart.
    #[error("{0}")]
    Unsupported(String),
    /// An audit of these inputs could overstate its claim.
    #[error("{0}")]
    UnsoundAudit(String),
    /// The GPU, the device or its link failed. A failure of the link downcasts to its own type.
    #[error("{0}")]
    Device(BoxedError),
    /// Another program or library failed, or is missing.
    #[error("{0}")]
    External(BoxedError),
}

/// A position in a text file. Numbers start at 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    pub line: usize,
    pub column: Option<usize>,
    pub column_name: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{prefix}{kind}")]
pub struct Error {
    kind: Box<ErrorKind>,
    /// Each file, location and context, from the outermost.
    prefix: String,
    /// The innermost file.
    pub path: Option<PathBuf>,
    pub location: Option<Box<Location>>,
    pub hints: Vec<Hint>,
}

impl Error {
    pub fn file(path: &Path, problem: impl Display) -> Self {
        Self::from(ErrorKind::Data(problem.to_string())).in_file(path)
    }

    /// An [`Error`] stays as it is.
    pub fn wrap(error: impl Into<BoxedError>) -> Self {
        error.into().downcast().map_or_else(
            |other| {
                other.downcast().map_or_else(ErrorKind::External, |io| ErrorKind::Io(*io)).into()
            },
            |error| *error,
        )
    }

    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    pub fn context(self, context: impl Display) -> Self {
        Self { prefix: format!("{context}: {}", self.prefix), ..self }
    }

    pub fn in_file(mut self, path: &Path) -> Self {
        self.path.get_or_insert_with(|| path.to_owned());
        self.context(path.display())
    }

    pub fn at(mut self, path: &Path, location: Location) -> Self {
        self.location.get_or_insert_with(|| location.clone().into());
        self.context(location).in_file(path)
    }

    pub fn with_hints(mut self, hints: impl IntoIterator<Item = Hint>) -> Self {
        self.hints.extend(hints);
        self
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self {
            kind: kind.into(),
            prefix: String::new(),
            path: None,
            location: None,
            hints: Vec::new(),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        ErrorKind::Io(error).into()
    }
}

impl Location {
    pub fn new(line: impl TryInto<usize>, column: Option<usize>) -> Self {
        Self { line: line.try_into().unwrap_or(usize::MAX), column, column_name: None }
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.line)?;
        match (self.column, &self.column_name) {
            (Some(number), Some(name)) => write!(f, ", column {number} ({name:?})"),
            (Some(number), None) => write!(f, ", column {number}"),
            (None, name) => name.iter().try_for_each(|name| write!(f, ", column {name:?}")),
        }
    }
}

/// Says what a failure is about.
pub trait Context<T> {
    fn in_file(self, path: &Path) -> Result<T>;
    fn with_context<C: Display>(self, describe: impl FnOnce() -> C) -> Result<T>;
}

impl<T, E: Into<BoxedError>> Context<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::wrap(error).in_file(path))
    }

    fn with_context<C: Display>(self, describe: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| Error::wrap(error).context(describe()))
    }
}

/// Creates an [`Error`] from an [`ErrorKind`] or `File(path)`, any hints, and a message to format.
///
/// ```
/// let error = sharpbit_model::error!(Options, [Task = "top-k"], "k is {}", 0);
/// assert_eq!(error.hints[0].value.as_deref(), Some("top-k"));
/// ```
#[macro_export]
macro_rules! error {
    (File($path:expr), $($rest:tt)*) => {
        $crate::error!(Data, $($rest)*).in_file($path)
    };
    ($kind:ident, [$($hint:tt)*], $($message:tt)*) => {
        $crate::error!($kind, $($message)*).with_hints($crate::hints![$($hint)*])
    };
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::from($crate::ErrorKind::$kind(format!($($message)*).into()))
    };
}

/// Returns an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)*) => {
        return Err($crate::error!($($error)*))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        $condition.ok_or_else(|| $crate::error!($($error)*))?
    };
}
