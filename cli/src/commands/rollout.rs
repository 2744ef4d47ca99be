//! `rlg rollout`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use rlgrid_core::random::derive_seed;
use rlgrid_core::{
    Episode, Error, Outcome, Preferences, Result, Space, Split, Status, Task, require,
};
use rlgrid_harness::internal::write_whole;
use rlgrid_tables::Text;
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
        if let Some(picture) = self.render.as_ref().filter(|path| path.exists()) {
            let is_picture = picture.extension().is_some_and(|e| e.eq_ignore_ascii_case("svg"));
            require!(
                is_picture,
                "--render would overwrite {}, which is not an SVG file",
                picture.display()
            );
        }
        let Some(path) = &self.actions else {
            let player =
                player::choose(&registry, &request, self.policy.as_deref().unwrap_or_default())?;
            let game = player.with_all_signals().game(episode)?;
            return self.print(
                game,
                |game| game.task(),
                |game| {
                    let outcome = game.step(|_| {})?;
                    Ok(Some(Step {
                        outcome,
                        preferences: game.preferences(),
                        action: game.action().map(<[f64]>::to_vec),
                    }))
                },
            );
        };
        let blueprint = request.blueprint(&registry)?.with_all_signals();
        let text = Text::read_at_most(path, ACTIONS_LIMIT_MIB)?;
        let space = &blueprint.spec().env.actions;
        // Every line is checked first, so that a bad one prints nothing but its error.
        actions(&text, space).try_for_each(|action| action.map(drop))?;
        let mut actions = actions(&text, space).peekable();
        require!(actions.peek().is_some(), "{} holds no action", path.display());
        let mut task = blueprint.task()?;
        task.reset(episode)?;
        self.print(
            task,
            |task| task,
            |task| {
                let step = |action: Vec<f64>| {
                    Ok(Step {
                        outcome: task.step(&action)?,
                        action: Some(action),
                        preferences: None,
                    })
                };
                actions.next().map(|action| action.and_then(step)).transpose()
            },
        )
    }

    /// Prints the reset and each step, until the episode ends or `step` has no more.
    fn print<G>(
        &self,
        mut game: G,
        task: impl Fn(&G) -> &Task,
        mut step: impl FnMut(&mut G) -> Result<Option<Step>>,
    ) -> Result<()> {
        options::announce(&task(&game).spec().env);
        let mut out = BufWriter::new(io::stdout().lock());
        let mut last = Step::default();
        for number in 0.. {
            if !output::checked(write_line(&mut out, number, task(&game), &last))? {
                break;
            }
            let over = last.outcome.status != Status::Running || self.steps == Some(number);
            let Some(next) = (if over { None } else { step(&mut game)? }) else { break };
            last = next;
        }
        output::checked(out.flush())?;
        let Some(path) = &self.render else { return Ok(()) };
        let picture = task(&game)
            .render()?
            .ok_or_else(|| Error::input("--render: this env draws no picture"))?;
        write_whole(path, picture)
    }
}

#[derive(Default)]
struct Step {
    outcome: Outcome,
    /// `None` at the reset, and for a baseline that acts within the env.
    action: Option<Vec<f64>>,
    preferences: Option<Preferences>,
}

/// As a file of actions has it.
fn action_json(space: &Space, action: &[f64]) -> Value {
    match space {
        Space::Discrete(_) => json!(action[0] as u64),
        Space::MultiDiscrete(_) => action.iter().map(|&choice| choice as u64).collect(),
        _ => json!(action),
    }
}

fn write_line(out: &mut impl Write, step: u64, task: &Task, last: &Step) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        step: u64,
        action: Option<Value>,
        #[serde(flatten)]
        preferences: Option<&'a Preferences>,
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
    let outcome = last.outcome;
    let signals = spec.env.schema.signals().map(|(signal, info)| {
        let values = &percept.signals[signal];
        (&info.name, if info.len.is_some() { json!(values) } else { json!(values[0]) })
    });
    let line = Line {
        step,
        action: last.action.as_ref().map(|action| action_json(&spec.env.actions, action)),
        preferences: last.preferences.as_ref(),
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

fn actions(text: &Text, space: &Space) -> impl Iterator<Item = Result<Vec<f64>>> {
    let parse = move |line: &str| {
        // Before any is parsed, since a number takes four times the room of its shortest text.
        let commas = line.bytes().filter(|&byte| byte == b',').count();
        require!(
            commas < space.width(),
            "the action has {} numbers, but {space} takes {}",
            commas + 1,
            space.width()
        );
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
    let lines = text.lines().filter(|(_, line)| !line.trim().is_empty());
    lines.map(move |(at, line)| {
        parse(line.trim()).map_err(|e| e.context(format!("{}:{at}", text.name())))
    })
}
