//! Reduces a large action set to the actions that win in simulation, on training episodes.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use rlgrid_core::{Env, Episode, Frame, Result, Tick, require};
use serde_json::{Value, json};

use crate::baselines::{EXPERT, Operator};
use crate::orders::Orders;
use crate::settings::Actions;
use crate::unitary::Unitary;
use crate::world::World;
use crate::{Topology, folder};

/// The steps of one overload are much alike, so an episode is left after this many searches.
const SEARCHES_PER_EPISODE: usize = 4;
/// It gives up after this many episodes for each overload that it wants.
const EPISODES_PER_OVERLOAD: usize = 5;
/// An action helps if it lowers the peak loading by this much.
const MIN_RELIEF: f64 = 0.005;
/// All actions that bring the peak loading below this are equally good.
const SAFE_RHO: f64 = 0.85;
/// An action is worth 1/e of the best one if it leaves this much more loading.
const TEMPERATURE: f64 = 0.03;
/// What doing nothing is worth beside the best action.
const IDLE_WORTH: f64 = 0.05;

/// How to reduce an action set.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Reduction {
    /// The most actions to keep, besides doing nothing.
    pub keep: usize,
    /// How many overloads to search.
    pub overloads: usize,
    /// About how many unitary actions to try in each, starting from the most loaded line.
    pub breadth: usize,
}

impl Default for Reduction {
    fn default() -> Self {
        Self { keep: 150, overloads: 120, breadth: 1500 }
    }
}

/// The actions that a [`Reduction`] kept, the most useful first.
#[derive(Debug)]
#[non_exhaustive]
pub struct Winners {
    /// For `env.action_list`. The first does nothing.
    pub listed: Vec<Value>,
    /// For `env.shortlist`; empty unless the actions were unitary.
    pub shortlist: Vec<String>,
    /// How many actions there were, besides doing nothing.
    pub among: usize,
    /// In how many overloads some action helped.
    pub overloads: usize,
}

/// For each candidate, its worth in each overload in which it helped.
type Worths = Vec<Vec<(usize, f64)>>;

/// What the searches have found.
#[derive(Default)]
struct Trials {
    overloads: usize,
    by_action: Worths,
    /// A unitary action leaves out lines that may not be closed, so it gives several lists of orders.
    by_orders: Worths,
    orders: Vec<Orders>,
    places: HashMap<(usize, Vec<(usize, i8)>), usize>,
}

impl Topology {
    /// Plays training episodes as `expert` does, simulates the actions in each overload, and keeps
    /// a set that has good answers to as many of the overloads as it can.
    pub fn reduce(&self, reduction: Reduction) -> Result<Winners> {
        let world = &*self.world;
        require!(
            world.settings.actions != Actions::Direct,
            "only unitary or listed actions can be reduced, and `env.actions` is `direct`"
        );
        let mut trials =
            self.twin().search_overloads(reduction, world.settings.expert.act_rho())?;
        if trials.overloads == 0 {
            tracing::warn!("no action relieved an overload, so lighter loadings rank the actions");
            trials = self.twin().search_overloads(reduction, 0.0)?;
        }
        let choose = |worths| cover(worths, trials.overloads, reduction.keep).into_iter();
        let entry = |at: usize| folder::write_action(&world.grid, &trials.orders[at]);
        let unitary = choose(&trials.by_action).filter(|_| world.listed.is_empty());
        Ok(Winners {
            listed: [json!({})].into_iter().chain(choose(&trials.by_orders).map(entry)).collect(),
            shortlist: unitary.filter_map(|action| world.layout_name(action)).collect(),
            among: world.numbered_actions() - usize::from(world.idle_action().is_some()),
            overloads: trials.overloads,
        })
    }

    /// The env of a world, with the shortlist that `env.shortlist_size` asks for.
    pub(crate) fn shortlisted(world: World) -> Result<Self> {
        let (keep, count) = (world.settings.shortlist_size, world.unitary.count() - 1);
        let is_wanted = world.settings.actions == Actions::Unitary
            && world.settings.shortlist.is_empty()
            && keep > 0
            && (keep < count || world.unitary.capped().next().is_some());
        let mut env = Self::new(world);
        if is_wanted {
            let shortlist = if keep < count {
                tracing::info!(
                    "choosing {keep} of {count} actions, by simulation on training episodes"
                );
                env.reduce(Reduction { keep, ..Reduction::default() })?.shortlist
            } else {
                (1..=count).filter_map(|action| env.world.layout_name(action)).collect()
            };
            let world = Arc::get_mut(&mut env.world).expect("the env has no copies yet");
            if !shortlist.is_empty() {
                world.unitary = Unitary::shortlisted(&world.grid, &shortlist)?;
                (world.settings.shortlist, world.has_chosen_shortlist) = (shortlist, true);
            }
        }
        Ok(env)
    }

    fn search_overloads(mut self, reduction: Reduction, from_rho: f64) -> Result<Trials> {
        self.request(&[]);
        let frame = &mut Frame::new(&mut [], &mut []);
        let by_action = vec![Vec::new(); self.world.numbered_actions()];
        let (mut trials, mut searches) = (Trials { by_action, ..Trials::default() }, 0);
        for index in 0..reduction.overloads.saturating_mul(EPISODES_PER_OVERLOAD) {
            let last = reduction.overloads.min(searches + SEARCHES_PER_EPISODE);
            if searches == last {
                break;
            }
            self.reset(&Episode::training(0, index as u64), frame)?;
            while searches < last {
                let mut operator = self.operator()?;
                if operator.game.state.peak_rho() >= from_rho {
                    trials.search(&mut operator, reduction.breadth);
                    searches += 1;
                } else {
                    operator.decide(EXPERT)?;
                }
                if self.tick(false, frame)? != Tick::Decide {
                    break;
                }
            }
        }
        Ok(trials)
    }
}

impl Trials {
    /// Records the actions that do better than closing a line or waiting, and orders the best.
    fn search(&mut self, operator: &mut Operator, breadth: usize) {
        let (world, state) = (operator.world, &operator.game.state);
        let closing = world.closable(state).next();
        operator.orders.set_closing(closing);
        let idle = operator.expected_peak().unwrap_or(f64::INFINITY);
        let mut helpful = Vec::new();
        for action in candidates(operator, breadth) {
            world.write_numbered(action, state, operator.orders);
            if let Some(peak) = operator.expected_peak().filter(|&peak| peak < idle - MIN_RELIEF) {
                helpful.push((peak, action, operator.orders.clone()));
            }
        }
        let Some((best, _, orders)) = helpful.iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return operator.orders.set_closing(closing);
        };
        operator.orders.set(orders);
        let best = best.max(SAFE_RHO);
        for (peak, action, orders) in helpful {
            let worth = (self.overloads, ((best - peak.max(SAFE_RHO)) / TEMPERATURE).exp());
            let place = *self.places.entry((action, orders.busbars.clone())).or_insert_with(|| {
                self.orders.push(orders);
                self.by_orders.push(Vec::new());
                self.orders.len() - 1
            });
            self.by_orders[place].push(worth);
            self.by_action[action].push(worth);
        }
        self.overloads += 1;
    }
}

/// Every listed action; or the unitary ones of the substations nearest the most loaded line.
fn candidates(operator: &Operator, breadth: usize) -> Vec<usize> {
    let (world, state) = (operator.world, &operator.game.state);
    if !world.listed.is_empty() {
        return world.allowed(state).collect();
    }
    let grid = &world.grid;
    let worst = grid.lines.iter().zip(&state.rho).max_by(|a, b| a.1.total_cmp(b.1));
    let mut queue: VecDeque<usize> = worst.iter().flat_map(|line| line.0.substations).collect();
    let (mut seen, mut actions) = (vec![false; grid.substations.len()], Vec::new());
    while let Some(at) = queue.pop_front().filter(|_| actions.len() < breadth) {
        if !std::mem::replace(&mut seen[at], true) {
            actions.extend(world.unitary.actions_at(at));
            let lines = grid.elements[grid.substations[at].clone()].iter().filter_map(|e| e.line());
            queue.extend(lines.flat_map(|line| grid.lines[line].substations));
        }
    }
    actions
}

/// Greedily maximises the sum, over the overloads, of the logarithm of the kept actions' worth. So
/// a first answer to one overload counts for more than a second answer to another.
fn cover(worths: &Worths, overloads: usize, keep: usize) -> Vec<usize> {
    let (mut covered, mut kept) = (vec![IDLE_WORTH; overloads], Vec::new());
    let mut left: Vec<usize> = (0..worths.len()).filter(|&at| !worths[at].is_empty()).collect();
    while kept.len() < keep && !left.is_empty() {
        let gain = |at: usize| {
            worths[at].iter().map(|&(overload, worth)| (worth / covered[overload]).ln_1p()).sum()
        };
        let gains = left.iter().map(|&at| gain(at)).enumerate();
        let best = gains.max_by(|a: &(_, f64), b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0);
        let best = left.swap_remove(best);
        worths[best].iter().for_each(|&(overload, worth)| covered[overload] += worth);
        kept.push(best);
    }
    kept
}
