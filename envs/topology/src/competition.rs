//! The scores of the L2RPN competitions from 2020 to 2023.

use rlgrid_core::{Better, Metric, Summary};

use crate::game::{Game, Scene};
use crate::rules::Rules;
use crate::score::{Totals, interpolate};
use crate::warnings::{Warnings, Watch};
use crate::windows::Window;

/// Whose score a folder has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Competition {
    Of2020,
    /// With alarms.
    Of2021,
    /// With a fixed price for the use of storage.
    Of2022,
    /// With alerts and renewable energy.
    Of2023,
}

/// A finished episode.
pub(crate) struct Played<'a> {
    pub scene: Scene<'a>,
    pub window: Window,
    pub game: &'a Game,
    pub tally: Totals,
    /// Of doing nothing in the same episode.
    pub idle: Totals,
    pub watch: &'a Watch,
    pub warnings: &'a Warnings,
}

impl Competition {
    pub fn metrics(self) -> Vec<Metric> {
        let (year, parts): (_, &[_]) = match self {
            Self::Of2020 => (2020, &[]),
            Self::Of2021 => (2021, &[OPERATION, ALARM]),
            Self::Of2022 => (2022, &[]),
            Self::Of2023 => (2023, &[OPERATION, ALERT, RENEWABLE]),
        };
        let whole = Metric::new(WHOLE, Better::Higher)
            .label(format!("Score of {year}"))
            .about(format!("The score of the {year} competition; not found in training"));
        let parts = parts.iter().map(|[name, label, about]| {
            Metric::new(*name, Better::Higher).label(*label).about(*about)
        });
        [whole].into_iter().chain(parts).map(Metric::detail).collect()
    }

    pub fn summarize(self, played: &Played, summary: &mut Summary) {
        let Played { scene, game, watch, warnings, .. } = *played;
        let operation = self.operation_score(played);
        let mut part = |[name, ..]: [&'static str; 3], score: f64| {
            summary.set(name, score);
            score
        };
        let whole = match self {
            Self::Of2020 | Self::Of2022 => operation,
            Self::Of2021 => {
                0.7 * part(OPERATION, operation)
                    + 0.3 * part(ALARM, 100.0 * warnings.alarms.score(watch, scene.rules, game))
            }
            Self::Of2023 => {
                let blackout = game.state.blackout.is_some();
                0.6 * part(OPERATION, operation)
                    + 0.25 * part(ALERT, 100.0 * warnings.alerts.score(blackout))
                    + 0.15 * part(RENEWABLE, 100.0 * renewable_score(played))
            }
        };
        summary.set(WHOLE, whole);
    }

    /// Grid2Op's `ScoreL2RPN2020`, whose best anchor is a cost of nothing.
    fn operation_score(self, played: &Played) -> f64 {
        const STORAGE_PRICE_OF_2022: f64 = 10.0;
        let Played { scene, window, tally, idle, .. } = *played;
        let rules = &Rules { no_overflow_disconnection: true, ..*scene.rules };
        let reconnected = Totals::reconnecting(Scene { rules, ..scene }, window);
        let total = |tally: Totals| {
            let unserved = (tally.steps..window.steps).map(|step| window.first_row() + 1 + step);
            let load: f64 = unserved.map(|row| scene.chronic.injections(row).total_load()).sum();
            let storage = match self {
                Self::Of2022 => STORAGE_PRICE_OF_2022 * tally.storage_mwh,
                _ => tally.storage_cost,
            };
            tally.operating_cost + storage + scene.grid.highest_cost() * load
        };
        interpolate(total(tally), 0.0, total(reconnected), total(idle), total(Totals::default()))
    }
}

const WHOLE: &str = "competition_score";
const OPERATION: [&str; 3] =
    ["operation_score", "Operation score", "The part for cost and survival, from -100 to 100"];
const ALARM: [&str; 3] = ["alarm_score", "Alarm score", "The part for alarms, from -200 to 100"];
const ALERT: [&str; 3] = ["alert_score", "Alert score", "The part for alerts, from -300 to 100"];
const RENEWABLE: [&str; 3] =
    ["renewable_score", "Renewable score", "The part for renewable energy used, from -100 to 100"];

/// From -1 for using half of the renewable energy, through 0 for 80%, to 1 for all of it. The last
/// step does not count.
fn renewable_score(played: &Played) -> f64 {
    let Played { scene, window, tally, .. } = *played;
    let offered = (window.first_row() + 1..window.first_row() + tally.steps).flat_map(|row| {
        let units = scene.chronic.injections(row).gen_p.iter().zip(&scene.grid.plate.generators);
        units.filter(|(_, unit)| unit.is_renewable()).map(|(&mw, _)| f64::from(mw))
    });
    let (offered, cut) = (offered.sum::<f64>(), tally.curtailed_mw);
    let used = if offered > 1e-6 { (100.0 * (1.0 - cut / offered)).max(1e-6) } else { 100.0 };
    let worth = |percent: f64| percent * percent.ln() - 80.0 * 80f64.ln();
    (worth(used) / worth(if used >= 80.0 { 100.0 } else { 50.0 }).abs()).max(-1.0)
}
