//! `rlg completions`

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use rlgrid_core::Result;

use crate::app::Cli;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  rlg completions bash > ~/.local/share/bash-completion/completions/rlg
  rlg completions fish > ~/.config/fish/completions/rlg.fish";

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "rlg", &mut script);
        output::line(String::from_utf8_lossy(&script).trim_end())
    }
}
