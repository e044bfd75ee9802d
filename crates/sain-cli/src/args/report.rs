//! The flag that asks for an HTML page.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args};
use sain::report::Page;

use super::Choice;
use crate::failure::{Result, refuse};
use crate::output::notes;

#[derive(Args)]
pub(crate) struct Report {
    /// Also write a report: one HTML file that needs no network
    #[arg(long, value_name = "OUT.html")]
    report: Option<PathBuf>,
}

impl Report {
    pub(crate) fn is_wanted(&self) -> bool {
        self.report.is_some()
    }

    /// Fails before any long work if the report would replace one of `inputs`, or cannot be saved.
    pub(crate) fn check<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        let existing = path.canonicalize().ok();
        let is_input =
            existing.is_some() && inputs.into_iter().any(|input| input.canonicalize().ok() == existing);
        refuse([("--report", is_input)], "names one of the input files; choose another name")?;
        Ok(Page::check_path(path)?)
    }

    pub(crate) fn write(&self, render: impl FnOnce() -> Result<Page>) -> Result<()> {
        if let Some(path) = &self.report {
            render()?.save(path)?;
            notes([format!("wrote the report to {}", path.display())]);
        }
        Ok(())
    }
}

/// This command as a shell takes it, less the flags that change no result.
pub(crate) fn command_line() -> String {
    const LEFT_OUT: [&str; 5] = ["--report", "--predictions", "--format", "--threads", "--time-unit"];
    let (mut line, mut words) = ("sain".to_owned(), crate::ARGUMENTS.get().into_iter().flatten().skip(1));
    while let Some(word) = words.next() {
        let word = word.to_string_lossy();
        if LEFT_OUT.contains(&&*word) {
            words.next();
        } else if !word.split_once('=').is_some_and(|(flag, _)| LEFT_OUT.contains(&flag)) {
            let is_plain =
                !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=,./:+@%".contains(c));
            line +=
                &if is_plain { format!(" {word}") } else { format!(" '{}'", word.replace('\'', "'\\''")) };
        }
    }
    line
}

/// The flags that a patient report states. The others may name a patient's file or an identifier's column.
pub(crate) fn stated_flags(matches: &ArgMatches) -> String {
    let Some((_, matches)) = matches.subcommand() else { return String::new() };
    let stating = Choice::augment_args(clap::Command::new(""))
        .args(["categorical", "series", "image", "text", "positive"].map(|name| Arg::new(name).long(name)));
    let stated = stating.get_arguments().filter_map(|arg| {
        let id = arg.get_id().as_str();
        let values = matches.try_get_raw(id).ok()??.map(|value| value.to_string_lossy()).collect::<Vec<_>>();
        let value =
            if arg.get_action().takes_values() { format!(" {}", values.join(",")) } else { String::new() };
        (matches.value_source(id)? == ValueSource::CommandLine)
            .then(|| Some(format!("--{}{value}", arg.get_long()?)))?
    });
    Some(stated.collect::<Vec<_>>().join(" "))
        .filter(|flags| !flags.is_empty())
        .unwrap_or_else(|| "none".to_owned())
}
