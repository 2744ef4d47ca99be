//! The rules below the learned policy: when to ask for a goal, and how to reach it legally.

use rlgrid_core::{Result, require};
use serde::{Deserialize, Serialize};

use crate::config::{Rule, SmaacConfig};
use crate::wiring::{Grid, State};

/// An open line counts as this loaded, so that its substations come first.
const OPEN_LINE_RHO: f64 = 3.0;
/// The choice on a line's branch of a direct action that closes it.
const CLOSE: f64 = 1.0;

/// Where one substation is to go.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Target {
    /// An index into the controlled substations.
    substation: usize,
    busbars: Vec<f64>,
    priority: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Plan {
    targets: Vec<Target>,
    steps: u32,
}

/// Flies one episode. At each step, offer it a goal if it [wants](LowLevelController::wants_goal) one, and then
/// let it [`act`](LowLevelController::act).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LowLevelController {
    had_goal: bool,
    plan: Option<Plan>,
}

impl LowLevelController {
    pub fn wants_goal(&self, grid: &Grid, state: &State) -> bool {
        let due = !self.had_goal || (state.danger && self.plan.is_none());
        due && line_to_reconnect(grid, state).is_none()
    }

    /// Plans for a goal (followed by priorities, under `opti`), and says whether that starts a
    /// transition.
    pub fn adopt(
        &mut self,
        config: &SmaacConfig,
        grid: &Grid,
        state: &State,
        goal: &[f32],
    ) -> bool {
        let target = |(substation, controlled): (usize, &crate::wiring::Substation)| {
            let others = goal[controlled.goals.clone()]
                .iter()
                .map(|&g| if g > config.threshold { 2.0 } else { 1.0 });
            let priority = goal.get(grid.goal_len() + substation).copied().unwrap_or_default();
            Target { substation, busbars: std::iter::once(1.0).chain(others).collect(), priority }
        };
        let mut targets: Vec<Target> = grid.controlled.iter().enumerate().map(target).collect();
        targets.retain(|target| !target.is_met(grid, state));
        let starts = !self.had_goal || !targets.is_empty() || config.store_idle_goals;
        self.had_goal = true;
        self.plan = (!targets.is_empty()).then_some(Plan { targets, steps: 0 });
        starts
    }

    /// Writes a direct action: a branch for each position, then one for each line. It gives the
    /// controlled substations whose goals it has given up, as they are still cooling.
    pub fn act(
        &mut self,
        config: &SmaacConfig,
        grid: &Grid,
        state: &State,
        action: &mut [f64],
    ) -> Vec<usize> {
        action.fill(0.0);
        if let Some(line) = line_to_reconnect(grid, state) {
            action[grid.positions() + line] = CLOSE;
            return Vec::new();
        }
        let Some(mut plan) = self.plan.take() else { return Vec::new() };
        plan.revise(config.rule, grid, state);
        if plan.targets.first().is_none_or(|first| first.cooldown(grid, state) > 0.0) {
            return plan.targets.iter().map(|target| target.substation).collect();
        }
        plan.targets.remove(0).write(grid, state, action);
        plan.steps += 1;
        self.plan = Some(plan).filter(|plan| plan.steps < config.plan_steps);
        Vec::new()
    }

    /// Refuses a restored pilot that was flying another grid.
    pub fn check(&self, grid: &Grid) -> Result<()> {
        let fits = |target: &Target| {
            grid.controlled
                .get(target.substation)
                .is_some_and(|s| s.positions.len() == target.busbars.len())
        };
        require!(
            self.plan.iter().flat_map(|plan| &plan.targets).all(fits),
            "the saved plan is for another grid"
        );
        Ok(())
    }
}

impl Plan {
    fn revise(&mut self, rule: Rule, grid: &Grid, state: &State) {
        let rank = |target: &Target| {
            let size = target.busbars.len() as f64;
            let (highest, mean) = target.loading(grid, state);
            match rule {
                Rule::Capa => [highest, mean, size],
                Rule::Desc => [size, 0.0, 0.0],
                Rule::Fixed => [0.0; 3],
                Rule::Opti => [f64::from(target.priority), 0.0, 0.0],
            }
        };
        self.targets.sort_by(|a, b| {
            let by_rank = rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal);
            by_rank.then(a.substation.cmp(&b.substation))
        });
        for target in &mut self.targets {
            // Whatever it puts on busbar 2 would be cut off from every line.
            if target
                .elements(grid)
                .all(|(position, busbar)| grid.line_at[position].is_none() || busbar == 1.0)
            {
                target.busbars.fill(1.0);
            }
        }
        self.targets.retain(|target| !target.is_met(grid, state));
        if rule != Rule::Opti {
            self.targets
                .sort_by(|a, b| a.cooldown(grid, state).total_cmp(&b.cooldown(grid, state)));
        }
    }
}

impl Target {
    fn elements(&self, grid: &Grid) -> impl Iterator<Item = (usize, f64)> {
        grid.controlled[self.substation].positions.clone().zip(self.busbars.iter().copied())
    }

    fn cooldown(&self, grid: &Grid, state: &State) -> f64 {
        state.substation_cooldowns[grid.controlled[self.substation].id]
    }

    /// The highest and the mean loading of its lines.
    fn loading(&self, grid: &Grid, state: &State) -> (f64, f64) {
        let loadings = self.elements(grid).filter_map(|(position, _)| {
            let line = grid.line_at[position]?;
            Some(if state.busbars[position] < 0.0 { OPEN_LINE_RHO } else { state.rho[line] })
        });
        let (highest, sum, count) =
            loadings.fold((0.0, 0.0, 0.0), |(h, s, n), rho| (rho.max(h), s + rho, n + 1.0));
        (highest, sum / f64::max(count, 1.0))
    }

    /// Lines that may not be closed yet do not count against it.
    fn is_met(&self, grid: &Grid, state: &State) -> bool {
        self.elements(grid).all(|(position, busbar)| {
            let now = state.busbars[position];
            now == busbar
                || (now < 0.0 && !grid.line_at[position].is_some_and(|line| may_close(state, line)))
        })
    }

    /// Naming the busbar of an open line closes it, and an action may close only one.
    fn write(&self, grid: &Grid, state: &State, action: &mut [f64]) {
        let mut closed_one = false;
        for (position, busbar) in self.elements(grid) {
            if state.busbars[position] < 0.0 {
                if closed_one || !grid.line_at[position].is_some_and(|line| may_close(state, line))
                {
                    continue;
                }
                closed_one = true;
            }
            action[position] = busbar;
        }
    }
}

fn may_close(state: &State, line: usize) -> bool {
    state.line_cooldowns[line] == 0.0 && state.next_maintenance[line] != 0.0
}

/// An open line that no plan would close, since neither end is at a controlled substation.
fn line_to_reconnect(grid: &Grid, state: &State) -> Option<usize> {
    let controlled =
        |end: &usize| grid.controlled.iter().any(|substation| substation.positions.contains(end));
    (0..grid.lines.len()).find(|&line| {
        let ends = &grid.lines[line];
        state.busbars[ends[0]] < 0.0 && may_close(state, line) && !ends.iter().any(controlled)
    })
}

#[cfg(test)]
mod tests;
