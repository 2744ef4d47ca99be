//! The subcommands, one file each.

mod actions;
mod advise;
mod bench;
mod check;
mod chronics;
mod completions;
mod describe;
mod diagnose;
mod eval;
mod export;
mod list;
mod plugin;
mod powerflow;
mod report;
mod rollout;
mod scenarios;
mod sweep;
mod train;

use clap::Subcommand;
use rlgrid_core::Result;

use crate::options::Globals;

#[derive(Subcommand)]
pub(crate) enum Command {
    Bench(bench::Bench),
    Train(train::Train),
    Eval(eval::Eval),
    Diagnose(diagnose::Diagnose),
    Sweep(Box<sweep::Sweep>),
    Report(report::Report),
    Rollout(rollout::Rollout),
    Export(export::Export),
    Advise(advise::Advise),
    Powerflow(powerflow::Powerflow),
    Scenarios(scenarios::Scenarios),
    Chronics(chronics::Chronics),
    Actions(actions::Actions),
    List(list::List),
    Describe(describe::Describe),
    Check(check::Check),
    Plugin(plugin::Plugin),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Bench(command) => command.run(globals),
            Self::Train(command) => command.run(globals),
            Self::Eval(command) => command.run(globals),
            Self::Diagnose(command) => command.run(globals),
            Self::Sweep(command) => command.run(globals),
            Self::Chronics(command) => command.run(globals),
            Self::Actions(command) => command.run(globals),
            Self::Report(command) => command.run(globals),
            Self::Rollout(command) => command.run(globals),
            Self::Export(command) => command.run(globals),
            Self::Advise(command) => command.run(globals),
            Self::Powerflow(command) => command.run(globals),
            Self::Scenarios(command) => command.run(globals),
            Self::List(command) => command.run(globals),
            Self::Describe(command) => command.run(globals),
            Self::Check(command) => command.run(globals),
            Self::Plugin(command) => command.run(globals),
            Self::Completions(command) => command.run(),
        }
    }
}
