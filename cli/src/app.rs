//! The command line's entry point: flags, threads, logging and the exit status.

use std::ffi::OsString;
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
    let mut arguments = std::env::args_os();
    let typed = arguments.next().unwrap_or_default();
    let program = std::env::current_exe().map_or(typed, OsString::from);
    ExitCode::from(main_with(vec![program], arguments.collect()))
}

/// Like [`main`], for a command line inside another program, and returns the exit status.
/// `launcher` is the command that starts it again, which batch scripts need.
pub fn main_with(launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    let mut cli = Cli::parse_from(std::iter::once("rlg".into()).chain(arguments.iter().cloned()));
    (cli.globals.launcher, cli.globals.arguments) = (launcher, arguments);
    progress::start(&cli.globals);
    match run(cli) {
        Ok(()) if interrupt::happened() => 130,
        Ok(()) => 0,
        Err(error) => {
            progress::say(&format!("error: {error}\n"));
            match error.kind() {
                ErrorKind::Input => 2,
                ErrorKind::Interrupted => 130,
                _ => 1,
            }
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
