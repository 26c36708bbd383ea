//! The library's hints as flags, with their help.

use clap::CommandFactory;
use heck::ToKebabCase;
use sharpbit::output::escape_line;
use sharpbit::{Hint, OptionName};

/// Returns a line for each hint. A flag that the running subcommand lacks is shown with one that has it.
pub fn format_hints(hints: &[Hint]) -> Vec<String> {
    let (cli, matches) = (crate::Cli::command(), crate::Cli::command().get_matches());
    let subcommand = matches.subcommand_name().unwrap_or_default();
    let format_hint = |hints: &[Hint]| {
        let (preferred, flag) = match hints[0].option {
            OptionName::OutputLabels => ("import", "labels".to_owned()),
            option => (subcommand, format!("{option:?}").to_kebab_case()),
        };
        let commands =
            [preferred, "train", "audit"].into_iter().flat_map(|name| cli.find_subcommand(name));
        let (name, argument) = commands.chain(cli.get_subcommands()).find_map(|command| {
            let argument =
                command.get_arguments().find(|argument| argument.get_long() == Some(&flag));
            Some((command.get_name(), argument?))
        })?;
        let prefix = if name == subcommand { String::new() } else { format!("sharpbit {name} ") };
        let format_usage = |hint: &Hint| {
            format!(
                "--{flag}{}",
                hint.value.as_deref().map_or_default(|value| format!(" {}", quote(value)))
            )
        };
        let usages = Vec::from_iter(hints.iter().map(format_usage)).join(" or ");
        let help = argument.get_help().map_or_default(ToString::to_string);
        let help = help.split("[default").next().unwrap_or_default().trim();
        Some(format!("hint: {prefix}{usages}{}{help}", if help.is_empty() { "" } else { ": " }))
    };
    hints.chunk_by(|a, b| a.option == b.option).filter_map(format_hint).collect()
}

/// A value may be a user's column name, which must stay text in a shell.
fn quote(value: &str) -> String {
    shlex::try_quote(&escape_line(value)).expect("NUL is escaped").into_owned()
}
