//! Unitary actions: each sets every element of one substation.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use rlgrid_core::{Error, Result, require};

use crate::game::{Game, State};
use crate::grid::{Grid, Kind};
use crate::orders::{OPEN, Orders};
use crate::rules::{OrderKind, Rules};
use crate::survey::{Survey, unhindered};

const MAX_ACTIONS: usize = 1 << 20;
/// Of a substation with more layouts, a fixed sample of this many is ranked.
const CANDIDATES: usize = 4096;

/// One substation's layouts. In a layout, a set bit puts an element on busbar 2, and the first
/// element is the highest bit, so that numeric order is lexicographic order.
struct SubstationActions {
    substation: usize,
    actions: Range<usize>,
    /// How many layouts there are before the cap.
    possible: u64,
    /// Found on first use, as ranking them takes many power flows.
    layouts: OnceLock<Vec<u64>>,
}

/// Action 0 does nothing; the rest follow substation by substation.
pub(crate) struct Unitary(Vec<SubstationActions>);

impl Unitary {
    pub fn new(grid: &Grid, cap: usize) -> Result<Self> {
        let (mut menus, mut next) = (Vec::new(), 1);
        for (substation, positions) in grid.substations.iter().enumerate() {
            let injections = positions.len() as u32 - line_bits(grid, substation).count_ones();
            let possible = (1u64 << (positions.len() - 1)).saturating_sub(1 << injections) + 1;
            let count = possible.min(cap as u64) as usize;
            require!(
                count <= MAX_ACTIONS - next,
                "there are over {MAX_ACTIONS} unitary actions; lower `env.max_actions_per_substation`"
            );
            if count > 1 {
                let actions = next..next + count;
                menus.push(SubstationActions {
                    substation,
                    actions,
                    possible,
                    layouts: OnceLock::new(),
                });
                next += count;
            }
        }
        Ok(Self(menus))
    }

    /// Those of `env.shortlist`, in the usual order.
    pub fn shortlisted(grid: &Grid, shortlist: &[String]) -> Result<Self> {
        let mut chosen = BTreeMap::<usize, BTreeSet<u64>>::new();
        for name in shortlist {
            let (substation, layout) = parse_layout(grid, name).ok_or_else(|| {
                Error::input(format!(
                    "`env.shortlist` has `{name:.80}`, which is not a substation's id, a colon, and \
                     a 1 or a 2 for each of its elements"
                ))
            })?;
            chosen.entry(substation).or_default().insert(layout);
        }
        let mut next = 1;
        let menu = |(substation, layouts): (usize, BTreeSet<u64>)| {
            let (actions, possible) = (next..next + layouts.len(), layouts.len() as u64);
            next = actions.end;
            SubstationActions {
                substation,
                actions,
                possible,
                layouts: Vec::from_iter(layouts).into(),
            }
        };
        Ok(Self(chosen.into_iter().map(menu).collect()))
    }

    /// The actions of one substation.
    pub fn actions_at(&self, substation: usize) -> Range<usize> {
        let menu = self.0.iter().find(|menu| menu.substation == substation);
        menu.map_or(0..0, |menu| menu.actions.clone())
    }

    pub fn count(&self) -> usize {
        self.0.last().map_or(1, |menu| menu.actions.end)
    }

    /// The substations that have lost actions to the cap.
    pub fn capped(&self) -> impl Iterator<Item = usize> {
        let capped = self.0.iter().filter(|menu| menu.possible > menu.actions.len() as u64);
        capped.map(|menu| menu.substation)
    }

    /// Each substation's actions, with whether the rules allow them now.
    pub fn legality(
        &self,
        rules: &Rules,
        state: &State,
    ) -> impl Iterator<Item = (Range<usize>, bool)> {
        self.0.iter().map(|menu| {
            let has_cooled =
                !rules.checks.cooldowns || state.substation_cooldown[menu.substation] == 0;
            (
                menu.actions.clone(),
                has_cooled && (!rules.checks.limits || rules.max_sub_changed > 0),
            )
        })
    }

    /// The substation and layout of an action that does something.
    pub fn layout(&self, grid: &Grid, survey: &Survey, action: usize) -> Option<(usize, u64)> {
        let menu = self.0.iter().find(|menu| menu.actions.contains(&action))?;
        let layouts = menu.layouts.get_or_init(|| menu.choose(grid, survey));
        Some((menu.substation, layouts[action - menu.actions.start]))
    }
}

impl SubstationActions {
    fn choose(&self, grid: &Grid, survey: &Survey) -> Vec<u64> {
        let lines = line_bits(grid, self.substation);
        let all = 1u64 << (grid.substations[self.substation].len() - 1);
        // An odd multiplier visits every layout once, in a scattered order that starts with 0.
        let scattered = (0..all).map(|nth| nth.wrapping_mul(0x9e37_79b9_7f4a_7c15) & (all - 1));
        let valid = scattered.filter(|&layout| layout == 0 || layout & lines != 0);
        let mut layouts: Vec<u64> = valid.take(CANDIDATES.max(2 * self.actions.len())).collect();
        if layouts.len() > self.actions.len() {
            self.rank(grid, survey, &mut layouts[1..]);
            layouts.truncate(self.actions.len());
        }
        layouts.sort_unstable();
        layouts
    }

    /// Sorts by the greatest fall in peak loading that a layout brings at one of the survey's peaks.
    fn rank(&self, grid: &Grid, survey: &Survey, layouts: &mut [u64]) {
        let stressed = survey.peaks.iter().map(|(chronic, row)| {
            let (scene, mut game) = (unhindered(grid, chronic), Game::new(grid));
            game.start(scene, *row);
            (scene, game)
        });
        let stressed: Vec<_> = stressed.collect();
        let (mut trial, mut orders) = (Game::new(grid), Orders::default());
        layouts.sort_by_cached_key(|&layout| {
            let ratios = stressed.iter().filter_map(|(scene, game)| {
                set_layout(&mut orders, grid, scene.rules, &game.state, (self.substation, layout));
                trial.simulate(game, *scene, &orders);
                let ratio = trial.state.peak_rho() / game.state.peak_rho();
                // Rounded, so that the order does not hang on the last bits of a power flow.
                trial.state.blackout.is_none().then_some((ratio * 1e4) as u64)
            });
            (ratios.min().unwrap_or(u64::MAX), layout)
        });
    }
}

/// As `env.shortlist` has it.
pub(crate) fn layout_name(grid: &Grid, (substation, layout): (usize, u64)) -> String {
    let bits = (0..grid.substations[substation].len()).rev();
    let busbars: String = bits.map(|bit| if layout >> bit & 1 == 0 { '1' } else { '2' }).collect();
    format!("{substation}:{busbars}")
}

fn parse_layout(grid: &Grid, name: &str) -> Option<(usize, u64)> {
    let (substation, busbars) = name.split_once(':')?;
    let substation: usize = substation.parse().ok()?;
    let fits = grid.substations.get(substation)?.len() == busbars.len();
    let push = |layout: u64, busbar| Some(layout << 1 | "12".find(busbar)? as u64);
    fits.then(|| busbars.chars().try_fold(0, push))?.map(|layout| (substation, layout))
}

fn line_bits(grid: &Grid, substation: usize) -> u64 {
    let elements = &grid.elements[grid.substations[substation].clone()];
    elements.iter().fold(0, |bits, element| bits << 1 | u64::from(element.line().is_some()))
}

/// Makes `orders` set a substation's layout. That closes its open lines too, but leaves out those
/// that would make the orders illegal.
pub(crate) fn set_layout(
    orders: &mut Orders,
    grid: &Grid,
    rules: &Rules,
    state: &State,
    (substation, layout): (usize, u64),
) {
    orders.clear();
    let positions = grid.substations[substation].clone();
    let mut closings_left = rules.max_line_status_changed;
    let moves_storage = rules.action_class.allows(OrderKind::SetStorage);
    for position in
        positions.clone().filter(|&at| moves_storage || grid.elements[at].kind != Kind::Storage)
    {
        if let Some(line) = grid.elements[position].line()
            && state.topology[position] == OPEN
        {
            if closings_left == 0
                || state.last_busbar[position] == OPEN
                || state.line_cooldown[line] > 0
            {
                continue;
            }
            closings_left -= 1;
        }
        orders.busbars.push((position, 1 + (layout >> (positions.end - 1 - position) & 1) as i8));
    }
}
