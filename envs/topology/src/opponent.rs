//! Opponents, which open lines and hold them open.

use rand_distr::Geometric;
use rlgrid_core::random::{RngExt, Stream, stream};
use serde::{Deserialize, Serialize};

use crate::game::State;
use crate::grid::Grid;
use crate::windows::weighted_choice;

pub(crate) enum Opponent {
    Scripted(Vec<Attack>),
    Budgeted(Budget, Strategy),
}

/// The first action of an episode is step 1.
#[derive(Clone, Copy)]
pub(crate) struct Attack {
    pub step: u32,
    pub line: usize,
    pub duration: u32,
}

/// In Grid2Op's precision, which decides the step at which savings first pay for an attack.
pub(crate) struct Budget {
    pub start: f32,
    pub per_step: f32,
    /// Of one line for one step.
    pub cost: f32,
    pub max_duration: u32,
    pub cooldown: u32,
}

pub(crate) enum Strategy {
    /// Any closed line, whenever it may.
    RandomLine(Vec<usize>),
    /// A line by its loading over its scale, at any time within a period.
    WeightedRandom { lines: Vec<usize>, scales: Vec<f64>, period: u32 },
    /// A line by the rank of its loading, after a geometric wait.
    Geometric(Vec<usize>, Timing),
    /// The same in each of several areas, without a cooldown on the line.
    MultiArea(Vec<Vec<usize>>, Timing),
}

pub(crate) struct Timing {
    /// The steps before an attack, less one.
    pub wait: Geometric,
    pub least_duration: u32,
    /// The steps that it lasts beyond the least, less one.
    pub overrun: Geometric,
    /// How much likelier the most loaded line is than the least.
    pub preference: f64,
}

impl Opponent {
    /// Whether two episodes on one window may meet different attacks.
    pub fn is_random(&self) -> bool {
        match self {
            Self::Scripted(_) => false,
            Self::Budgeted(_, Strategy::RandomLine(lines)) => lines.len() > 1,
            Self::Budgeted(..) => true,
        }
    }

    fn areas(&self) -> (&[Vec<usize>], Option<&Timing>) {
        match self {
            Self::Budgeted(_, Strategy::Geometric(lines, timing)) => {
                (std::slice::from_ref(lines), Some(timing))
            }
            Self::Budgeted(_, Strategy::MultiArea(areas, timing)) => (areas, Some(timing)),
            _ => (&[], None),
        }
    }
}

/// An opponent in the course of one episode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AttackSchedule {
    /// The lines held open in the last step, each with its cooldown before that step counts.
    pub attacked: Vec<(usize, u32)>,
    step: u32,
    stream: Stream,
    budget: f32,
    /// The steps left of the attack, this one included.
    duration: u32,
    cooldown: u32,
    was_refused: bool,
    /// The steps until a weighted opponent strikes.
    countdown: Option<u32>,
    fronts: Vec<Front>,
}

/// A geometric opponent in one area.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Front {
    /// Each attack's wait and duration. They are drawn first, so that every policy meets the same.
    plan: Vec<(u32, u32)>,
    done: usize,
    countdown: Option<u32>,
    /// Among several areas: the line held, and for how many more steps.
    holding: Option<(usize, u32)>,
}

impl AttackSchedule {
    pub fn new(opponent: &Opponent, seed: u64, steps: usize) -> Self {
        let mut stream = stream(seed, "opponent", 0);
        let (areas, timing) = opponent.areas();
        let front = |_| Some(Front::new(timing?, steps, &mut stream));
        let fronts = areas.iter().filter_map(front).collect();
        let (budget, cooldown) = match opponent {
            Opponent::Scripted(_) => (0.0, 0),
            Opponent::Budgeted(budget, _) => (budget.start, budget.cooldown),
        };
        let (attacked, step, duration, was_refused, countdown) = Default::default();
        Self { attacked, step, stream, budget, duration, cooldown, was_refused, countdown, fronts }
    }

    pub fn fits(&self, opponent: &Opponent, grid: &Grid) -> bool {
        let held = self.fronts.iter().filter_map(|front| front.holding.as_ref());
        self.fronts.len() == opponent.areas().0.len()
            && held.chain(&self.attacked).all(|attack| attack.0 < grid.lines.len())
    }

    /// Decides the next step's `attacked`, from the state before it.
    pub fn advance(&mut self, opponent: &Opponent, grid: &Grid, state: &State) {
        self.step += 1;
        let (budget, strategy) = match opponent {
            Opponent::Budgeted(budget, strategy) => (budget, strategy),
            Opponent::Scripted(attacks) => {
                self.attacked.clear();
                self.attacked.extend(attacks.iter().filter_map(|attack| {
                    let left = attack.duration.checked_sub(self.step.checked_sub(attack.step)?)?;
                    (left > 0).then_some((attack.line, left))
                }));
                return;
            }
        };
        self.budget += budget.per_step;
        self.duration = self.duration.saturating_sub(1);
        self.cooldown = self.cooldown.saturating_sub(1);
        if self.duration == 0 {
            self.attacked.clear();
        }
        if self.duration > 0 || self.cooldown > budget.cooldown {
            (self.countdown, self.was_refused) = (None, false);
            self.fronts.iter_mut().for_each(|front| front.countdown = None);
        } else {
            let duration = self.choose(strategy, grid, state).unwrap_or(budget.max_duration);
            let price = duration as f32 * budget.cost * self.attacked.len() as f32;
            self.was_refused = duration > budget.max_duration || price > self.budget;
            if self.was_refused {
                self.attacked.clear();
            } else if !self.attacked.is_empty() {
                self.duration = duration;
                self.cooldown = self.cooldown.saturating_add(budget.cooldown);
            }
        }
        self.budget -= budget.cost * self.attacked.len() as f32;
        self.attacked.iter_mut().for_each(|attack| attack.1 = self.duration);
    }

    /// Adds the lines that it wants to `attacked`, and gives the duration unless that is the most.
    fn choose(&mut self, strategy: &Strategy, grid: &Grid, state: &State) -> Option<u32> {
        let Self { attacked, stream, countdown, fronts, was_refused, .. } = self;
        let mut take = |line: usize| attacked.push((line, 0));
        match strategy {
            Strategy::RandomLine(lines) => {
                let weights = lines.iter().map(|&line| f64::from(state.is_closed(grid, line)));
                take(lines[draw(stream, weights)?]);
                None
            }
            Strategy::WeightedRandom { lines, scales, period } => {
                let left = countdown.get_or_insert_with(|| stream.random_range(1..=*period));
                *left = left.saturating_sub(1);
                if *left == 0 {
                    let weights = lines.iter().zip(scales).map(|(&l, scale)| state.rho[l] / scale);
                    take(lines[draw(stream, weights)?]);
                }
                None
            }
            Strategy::Geometric(lines, timing) => {
                let duration = fronts[0].due(*was_refused)?;
                take(timing.pick(lines, grid, state, stream)?);
                Some(duration)
            }
            Strategy::MultiArea(areas, timing) => {
                for (front, lines) in fronts.iter_mut().zip(areas) {
                    front.holding = match front.holding {
                        Some((line, left @ 1..)) => {
                            front.countdown = None;
                            Some((line, left - 1))
                        }
                        _ => front.due(*was_refused).and_then(|duration| {
                            Some((timing.pick(lines, grid, state, stream)?, duration))
                        }),
                    };
                    front.holding.iter().for_each(|held| take(held.0));
                }
                Some(1)
            }
        }
    }
}

impl Front {
    fn new(timing: &Timing, steps: usize, stream: &mut Stream) -> Self {
        let mut draw = |law: Geometric| stream.sample(law).min(1 << 30) as u32 + 1;
        let (mut plan, mut time) = (Vec::new(), 0);
        loop {
            let wait = draw(timing.wait);
            time += wait as usize;
            if time >= steps {
                return Self { plan, ..Self::default() };
            }
            let duration = timing.least_duration.saturating_add(draw(timing.overrun));
            time += duration as usize;
            plan.push((wait, duration));
        }
    }

    /// The duration of the attack that falls due in this step. It is spent even if it is not made,
    /// and the next is then due at once.
    fn due(&mut self, was_refused: bool) -> Option<u32> {
        let &(wait, duration) = self.plan.get(self.done)?;
        if was_refused {
            let refused = self.plan[(self.done + self.plan.len() - 1) % self.plan.len()];
            self.countdown = Some(wait.saturating_add(refused.1));
        }
        let left = self.countdown.get_or_insert(wait.saturating_add(1));
        *left = left.saturating_sub(1);
        self.done += usize::from(*left == 0);
        (*left == 0).then_some(duration)
    }
}

impl Timing {
    /// There is no attack while any of the lines is open.
    fn pick(
        &self,
        lines: &[usize],
        grid: &Grid,
        state: &State,
        stream: &mut Stream,
    ) -> Option<usize> {
        lines.iter().all(|&line| state.is_closed(grid, line)).then_some(())?;
        let weights = lines.iter().map(|&line| {
            let below =
                lines.iter().filter(|&&other| (state.rho[other], other) < (state.rho[line], line));
            self.preference.powf(below.count() as f64 / (lines.len() - 1).max(1) as f64)
        });
        Some(lines[draw(stream, weights)?])
    }
}

fn draw(stream: &mut Stream, weights: impl ExactSizeIterator<Item = f64> + Clone) -> Option<usize> {
    weights.clone().any(|weight| weight > 0.0).then(|| weighted_choice(stream, weights))
}
