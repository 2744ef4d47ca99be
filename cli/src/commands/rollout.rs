//! `rlg rollout`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use rlgrid_core::random::derive_seed;
use rlgrid_core::{Episode, Error, Outcome, Result, Space, Split, Status, Task, require};
use rlgrid_harness::internal::{read_text, write_whole};
use serde_json::{Value, json};

use crate::options::{self, Globals, Settings};
use crate::{output, player};

const EXAMPLES: &str = "\
Examples:
  rlg rollout --env grid-ieee13 --policy droop --steps 60
  rlg rollout --policy runs/first --episode 3 --render last.svg
  printf '0\\n1\\n1\\n' > moves.jsonl; rlg rollout --env cartpole --actions moves.jsonl";

const ACTIONS_LIMIT_MIB: u64 = 256;

/// Play one episode, and print its observations, rewards and signals as JSON Lines
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source").required(true))]
pub(crate) struct Rollout {
    /// The env [default: the one that the policy was trained on]
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// A file with one JSON action a line: a number or an array
    #[arg(long, value_name = "FILE", group = "source")]
    actions: Option<PathBuf>,
    /// A baseline, a policy file, a checkpoint or a run's folder
    #[arg(long, value_name = "POLICY", group = "source")]
    policy: Option<String>,
    /// Stop after this many decisions
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// Which scenarios: test, validation or train
    #[arg(long, default_value = "test")]
    split: Split,
    /// Which episode of the split. With seed 0 it is the one that `eval` plays
    #[arg(long, value_name = "K", default_value_t = 0)]
    episode: u64,
    /// Save the env's picture of the last state
    #[arg(long, value_name = "FILE.svg")]
    render: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

impl Rollout {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let request = self.settings.request(&[("env", self.env.as_deref())])?;
        let registry = globals.registry(&request)?;
        let seed = request.given("seed").and_then(Value::as_u64).unwrap_or(0);
        let episode = Episode::new(
            self.split,
            self.episode,
            derive_seed(seed, self.split.name(), self.episode),
        );
        let Some(path) = &self.actions else {
            let player =
                player::choose(&registry, &request, self.policy.as_deref().unwrap_or_default())?;
            let game = player.with_all_signals().game(episode)?;
            return self.print(game, |game| game.task(), |game| game.step(|_| {}).map(Some));
        };
        let blueprint = request.blueprint(&registry)?.with_all_signals();
        let mut actions = read_actions(path, &blueprint.spec().env.actions)?.into_iter();
        let mut task = blueprint.task()?;
        task.reset(episode)?;
        self.print(
            task,
            |task| task,
            |task| actions.next().map(|action| task.step(&action)).transpose(),
        )
    }

    /// Prints the reset and each step, until the episode ends or `step` has no more.
    fn print<G>(
        &self,
        mut game: G,
        task: impl Fn(&G) -> &Task,
        mut step: impl FnMut(&mut G) -> Result<Option<Outcome>>,
    ) -> Result<()> {
        options::announce(&task(&game).spec().env);
        let mut out = BufWriter::new(io::stdout().lock());
        let mut outcome = Outcome::default();
        for number in 0.. {
            if !output::checked(write_line(&mut out, number, task(&game), outcome))? {
                break;
            }
            let over = outcome.status != Status::Running || self.steps == Some(number);
            let Some(next) = (if over { None } else { step(&mut game)? }) else { break };
            outcome = next;
        }
        output::checked(out.flush())?;
        let Some(path) = &self.render else { return Ok(()) };
        let picture = task(&game)
            .render()?
            .ok_or_else(|| Error::input("--render: this env draws no picture"))?;
        write_whole(path, picture)
    }
}

fn write_line(out: &mut impl Write, step: u64, task: &Task, outcome: Outcome) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        step: u64,
        reward: f64,
        terms: Value,
        terminated: bool,
        truncated: bool,
        ticks: u64,
        observation: &'a [f32],
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        mask: &'a [bool],
        signals: Value,
    }
    let (spec, percept) = (task.spec(), task.percept());
    let signals = spec.env.schema.signals().map(|(signal, info)| {
        let values = &percept.signals[signal];
        (&info.name, if info.len.is_some() { json!(values) } else { json!(values[0]) })
    });
    let line = Line {
        step,
        reward: outcome.reward,
        terms: spec.terms.iter().zip(task.terms().iter().copied()).collect(),
        terminated: outcome.status == Status::Terminated,
        truncated: outcome.status == Status::Truncated,
        ticks: outcome.ticks,
        observation: percept.observation,
        mask: percept.mask,
        signals: signals.collect(),
    };
    serde_json::to_writer(&mut *out, &line)?;
    writeln!(out)
}

/// Reads and checks every action first, so that a bad line prints nothing but its error.
fn read_actions(path: &Path, space: &Space) -> Result<Vec<Vec<f64>>> {
    let parse = |line: &str| {
        let numbers =
            serde_json::from_str(line).or_else(|_| serde_json::from_str(line).map(|one| vec![one]));
        require!(
            numbers.is_ok(),
            "an action is a JSON number or an array of numbers, not `{line:.40}`"
        );
        let numbers: Vec<f64> = numbers.unwrap_or_default();
        space.action(&numbers)?;
        Ok(numbers)
    };
    let text = read_text(path, ACTIONS_LIMIT_MIB)?;
    require!(!text.trim().is_empty(), "{} holds no action", path.display());
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    lines
        .map(|(line, at)| parse(line).map_err(|e| e.context(format!("{}:{at}", path.display()))))
        .collect()
}
