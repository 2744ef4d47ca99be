//! The command line's entry point: flags, threads, logging and the exit status.

use std::process::ExitCode;

use clap::Parser;
use rlgrid_core::{Error, ErrorKind, Result};

use crate::commands::Command;
use crate::options::Globals;
use crate::{interrupt, progress};

const STACK_BYTES: usize = 8 << 20;

const EXAMPLES: &str = "\
Examples:
  rlg bench --env grid-ieee34 --algo ppo      PPO beside the classical controllers
  rlg train --env cartpole --algo dqn --out runs/first
  rlg eval runs/first
  rlg describe grid-ieee34                    its settings, signals and metrics

Exit status: 0 success, 2 bad usage or input, 130 interrupted after saving, 1 any other failure.";

/// Fast reinforcement learning for infrastructure control
#[derive(Parser)]
#[command(name = "rlg", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

/// Runs the `rlg` command line, with everything that the program has registered.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    progress::start(&cli.globals);
    match run(cli) {
        Ok(()) if interrupt::happened() => ExitCode::from(130),
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            progress::say(&format!("error: {error}\n"));
            ExitCode::from(if error.kind() == ErrorKind::Input { 2 } else { 1 })
        }
    }
}

fn run(Cli { command, globals }: Cli) -> Result<()> {
    let threads = globals.threads();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    let pool =
        pool.map_err(|error| Error::failure(format!("cannot start {threads} threads: {error}")))?;
    // Inside the pool, handing work to another thread costs no wake-up of this one.
    pool.install(|| command.run(&globals))
}
