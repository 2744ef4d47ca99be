//! The L2RPN score, anchored on what doing nothing costs in the same window.

use crate::game::{Game, Scene, State};
use crate::orders::Orders;
use crate::rules::Rules;
use crate::windows::Window;

/// The steps played, a fatal one included, and what they cost.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Totals {
    pub steps: usize,
    pub cost: f64,
    /// The rest is as the competitions count, which is without the last step.
    /// This one leaves out storage.
    pub operating_cost: f64,
    /// The energy through storage, and that at each step's price.
    pub storage_mwh: f64,
    pub storage_cost: f64,
    /// Summed over the steps.
    pub curtailed_mw: f64,
}

impl Totals {
    pub fn add(&mut self, game: &Game, hours: f64, window: Window) {
        let Game { dispatch, balance, .. } = game;
        self.steps += 1;
        self.cost += game.cost();
        if game.state.blackout.is_some() || self.steps == window.steps {
            return;
        }
        self.curtailed_mw += dispatch.curtailed_mw;
        let mw = balance.losses() + dispatch.redispatched_mw() + dispatch.curtailed_rise_mw;
        self.operating_cost += balance.price * hours * mw;
        self.storage_mwh += hours * dispatch.stored_mw();
        self.storage_cost += balance.price * hours * dispatch.stored_mw();
    }

    /// Of doing nothing under the scene's rules.
    pub fn idle(scene: Scene, window: Window) -> Self {
        Self::closing(scene, window, |_| None)
    }

    /// Of closing each line as soon as that is allowed.
    pub fn reconnecting(scene: Scene, window: Window) -> Self {
        Self::closing(scene, window, |state| state.closable(scene.grid).next())
    }

    fn closing(scene: Scene, window: Window, choose: impl Fn(&State) -> Option<usize>) -> Self {
        let (mut game, mut tally) = (Game::new(scene.grid), Self::default());
        let mut orders = Orders::default();
        window.enter(&mut game, scene);
        loop {
            orders.lines.clear();
            orders.lines.extend(choose(&game.state).map(|line| (line, true)));
            game.step(scene, &orders);
            tally.add(&game, scene.chronic.step_hours(), window);
            if tally.steps == window.steps || game.state.blackout.is_some() {
                return tally;
            }
        }
    }
}

/// Of doing nothing with the protections off.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Unprotected {
    pub cost: f64,
    /// In MW, summed over the row before each step.
    pub losses: f64,
}

impl Unprotected {
    pub fn new(scene: Scene, window: Window) -> Self {
        let rules = &Rules { no_overflow_disconnection: true, ..*scene.rules };
        let scene = Scene { rules, ..scene };
        let (mut game, mut sums) = (Game::new(scene.grid), Self::default());
        window.enter(&mut game, scene);
        for row in (window.first_row() + 1..).take(window.steps) {
            sums.losses += game.balance.losses();
            // An outage can black the grid out even so. The last balance stands until it is over.
            match game.state.blackout {
                Some(_) => game.start(scene, row),
                None => game.step(scene, Orders::NOTHING),
            }
            sums.cost += game.balance.losses() * game.balance.price;
        }
        sums
    }
}

/// A run's two scores.
pub(crate) struct Scores {
    pub published: f64,
    /// With a price in the best anchor, and the loads of the rows that were really played.
    pub corrected: f64,
}

impl Scores {
    pub fn new(scene: Scene, window: Window, run: Totals, idle: Totals, off: Unprotected) -> Self {
        const BEST_SHARE: f64 = 0.7;
        let score = |first_row: usize, best: f64| {
            let total = |tally: Totals| {
                let unserved = (tally.steps..window.steps).map(|step| first_row + step);
                let load: f64 =
                    unserved.map(|row| scene.chronic.injections(row).total_load()).sum();
                tally.cost + scene.grid.highest_cost() * load
            };
            interpolate(total(run), best, off.cost, total(idle), total(Totals::default()))
        };
        Self {
            published: score(window.first_row(), BEST_SHARE * off.losses),
            corrected: score(window.first_row() + 1, BEST_SHARE * off.cost),
        }
    }
}

/// An anchor that is out of order is dropped, as when a tripped line lowers the losses.
pub(crate) fn interpolate(total: f64, best: f64, unprotected: f64, zero: f64, worst: f64) -> f64 {
    let between = |from: (f64, f64), to: (f64, f64)| {
        let along = (total - from.0) / (to.0 - from.0);
        from.1 + (to.1 - from.1) * if along >= 0.0 { along.min(1.0) } else { 1.0 }
    };
    // Idle runs that start from different voltages agree only to the solver's tolerance.
    let noise = 1e-7 * zero.abs();
    if (total - zero).abs() <= noise {
        0.0
    } else if total > zero {
        between((zero, 0.0), (worst, -100.0))
    } else if unprotected >= zero - noise || unprotected <= best {
        between((zero, 0.0), (best, 100.0))
    } else if total > unprotected {
        between((zero, 0.0), (unprotected, 80.0))
    } else {
        between((unprotected, 80.0), (best, 100.0))
    }
}

#[cfg(test)]
mod tests {
    use super::interpolate;

    #[test]
    fn passes_through_the_anchors_and_clamps() {
        let totals = [0.0, 10.0, 15.0, 20.0, 60.0, 100.0, 200.0, 300.0, 999.0];
        let scores = totals.map(|total| interpolate(total, 10.0, 20.0, 100.0, 300.0));
        assert_eq!(scores, [100.0, 100.0, 90.0, 80.0, 40.0, 0.0, -50.0, -100.0, -100.0]);
    }

    #[test]
    fn drops_the_middle_anchor_unless_doing_nothing_costs_more() {
        for unprotected in [20.0, 25.0] {
            assert_eq!(interpolate(15.0, 10.0, unprotected, 20.0, 300.0), 50.0);
        }
    }
}
