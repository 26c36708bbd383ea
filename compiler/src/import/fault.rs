//! Why a part of a file cannot be imported, and the one error that lists every such part.

use std::fmt::Display;

use sharpbit_model::{Error, error};

/// How many nodes with one fault are named.
const MAX_NAMED_COUNT: usize = 20;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Each text is a phrase, such as "shuffled weights".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Damaged(String),
    Unsupported(String),
    UnknownOperator,
    /// It follows from the fault of an earlier operator.
    Inherited,
}

pub fn damaged(what: impl Display) -> Fault {
    Fault::Damaged(what.to_string())
}

impl From<planus::Error> for Fault {
    fn from(error: planus::Error) -> Self {
        damaged(error.error_kind)
    }
}

impl From<String> for Fault {
    fn from(what: String) -> Self {
        Self::Unsupported(what)
    }
}

impl From<&str> for Fault {
    fn from(what: &str) -> Self {
        what.to_owned().into()
    }
}

const REMEDY: &str = "Change that, or audit the model in its own firmware";

impl Fault {
    /// The error for a fault in `part`, such as "its input".
    pub fn of(self, part: impl Display) -> Error {
        match self {
            Self::Damaged(what) => {
                error!(Data, "{part} is damaged ({what}). Copy or convert it again")
            }
            Self::Unsupported(what) => {
                error!(Unsupported, "{part} has {what}, which cannot be imported. {REMEDY}")
            }
            _ => error!(Unsupported, "{part} cannot be imported. {REMEDY}"),
        }
    }
}

/// The faults of a file's operators, each with the operator's type and the names of its nodes.
#[derive(Default)]
pub struct Faults(Vec<(String, Fault, Vec<String>)>);

impl Faults {
    pub fn add(&mut self, type_name: &str, node_name: &str, fault: Fault) {
        match self.0.iter_mut().find(|entry| entry.0 == type_name && entry.1 == fault) {
            Some((.., names)) => names.push(node_name.to_owned()),
            None => self.0.push((type_name.to_owned(), fault, vec![node_name.to_owned()])),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check(self) -> Result<(), Error> {
        let mut lines = Vec::new();
        for (type_name, fault, mut names) in self.0 {
            names.dedup();
            let mut list = names[..names.len().min(MAX_NAMED_COUNT)].join(", ");
            if names.len() > MAX_NAMED_COUNT {
                list += &format!(" and {} more", names.len() - MAX_NAMED_COUNT);
            }
            match fault {
                Fault::Damaged(_) if lines.is_empty() => {
                    return Err(fault.of(format!("{type_name} in {list}")));
                }
                Fault::Damaged(what) | Fault::Unsupported(what) => {
                    lines.push(format!("{type_name} with {what}: {list}"))
                }
                Fault::UnknownOperator => lines.push(format!("{type_name}: {list}")),
                Fault::Inherited => {}
            }
        }
        lines.is_empty().ok_or_else(|| {
            let remedy = "Replace them, or audit the model in its own firmware";
            error!(
                Unsupported,
                "these operators cannot be imported. {remedy}\n  {}",
                lines.join("\n  ")
            )
        })
    }
}
