//! The `sain` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: sain_cli::CountingAllocator = sain_cli::CountingAllocator;

fn main() -> ExitCode {
    sain_cli::run(std::env::args_os().collect()).into()
}
