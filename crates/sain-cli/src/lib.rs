//! The `sain` command: arguments and printing over the `sain` library.

mod args;
mod commands;
mod failure;
mod memory;
mod output;

use std::ffi::OsString;
use std::sync::OnceLock;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    cluster, compare, evaluate, explain, fit, inspect, join, markers, r#match, predict, search, store, visits,
};
use crate::failure::{Failure, Result};
pub use crate::memory::CountingAllocator;
use crate::output::{Format, Output};

/// Finds a patient's most similar records, infers an outcome from them, and shows why.
///
/// Research software; not a medical device.
#[derive(Parser)]
#[command(name = "sain", version, args_override_self = true, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    general: General,
}

#[derive(Args)]
#[command(next_help_heading = "General")]
struct General {
    /// How results are printed
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    /// Threads to use; results do not depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The seed of everything random
    #[arg(long, global = true, value_name = "N", default_value_t = sain::DEFAULT_SEED)]
    seed: u64,
}

#[derive(Subcommand)]
enum Command {
    /// Show how a table is read, and write its schema
    Inspect(inspect::Inspect),
    /// Find the records nearest to each query
    Search(search::Find),
    /// Predict each query's outcome, from a table, a repository or a model file
    Predict(predict::Predict),
    /// Fit a method and store the model, for `predict`
    Fit(fit::Fit),
    /// Show what a model learned: how much each criterion matters, and how
    Explain(explain::Explain),
    /// Score a method on records it has not seen
    Evaluate(evaluate::Evaluate),
    /// Score several methods on the same folds
    Compare(compare::Compare),
    /// Rank the criteria: by distance from an exemplar, and by the outcome
    Markers(markers::Rank),
    /// Divide the records into clusters
    Cluster(cluster::Divide),
    /// Find each treated patient similar controls, and show the balance
    Match(r#match::Pair),
    /// Join two tables on a key
    Join(join::Combine),
    /// Turn dated rows into one record for each patient, as known at a given time
    Visits(visits::Summarise),
    /// Store a table as a repository
    Index(store::Index),
    /// Add records to a repository
    Add(store::Add),
    /// Give records of a repository new values
    Replace(store::Replace),
    /// Erase records from a repository
    Remove(store::Remove),
    /// Fit a repository's scales anew on its present records
    Refit(store::Refit),
    /// Check a repository or model against its checksums
    Verify(store::Verify),
}

fn execute(Cli { command, general }: Cli, flags: &str) -> Result<()> {
    if let Some(threads) = general.threads {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into());
        // A lone worker would only be handed the work by a thread that then waits.
        let pool = if threads == 1 { pool.use_current_thread() } else { pool };
        pool.build_global().map_err(|error| Failure::usage(format!("--threads {threads}: {error}")))?;
    }
    let out = &mut Output::new(general.format);
    match command {
        Command::Inspect(command) => command.run(out),
        Command::Search(command) => command.run(out),
        Command::Predict(command) => command.run(out, general.seed, flags),
        Command::Evaluate(command) => command.run(out, general.seed),
        Command::Compare(command) => command.run(out, general.seed),
        Command::Fit(command) => command.run(out, general.seed),
        Command::Explain(command) => command.run(out, general.seed),
        Command::Markers(command) => command.run(out),
        Command::Cluster(command) => command.run(out, general.seed),
        Command::Match(command) => command.run(out, general.seed),
        Command::Join(command) => command.run(out),
        Command::Visits(command) => command.run(out),
        Command::Index(command) => command.run(out),
        Command::Add(command) => command.run(out),
        Command::Replace(command) => command.run(out),
        Command::Remove(command) => command.run(out),
        Command::Refit(command) => command.run(out),
        Command::Verify(command) => command.run(out),
    }?;
    out.finish()
}

/// The words that the command was given, which a validation report repeats.
static ARGUMENTS: OnceLock<Vec<OsString>> = OnceLock::new();

/// The reader turns a panic of the Parquet decoder into an error, so the panic's own line would only confuse.
fn hide_decoder_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !file
            .split(['/', '\\'])
            .any(|folder| folder.starts_with("parquet-") || folder.starts_with("arrow-"))
        {
            usual(panic);
        }
    }));
}

/// Runs the command, and gives its exit code. The first of `arguments` is its name.
///
/// It takes the process over, so call it once, from a program that does nothing else.
pub fn run(arguments: Vec<OsString>) -> u8 {
    hide_decoder_panics();
    let matches = Cli::command().get_matches_from(ARGUMENTS.get_or_init(|| arguments));
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    execute(cli, &args::stated_flags(&matches)).map_or_else(Failure::report, |()| 0)
}
