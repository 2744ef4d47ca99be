//! The observers. Like a plugin's, they read nothing but signals and constants.

mod flat;
mod graph;

use rlgrid_core::{Entry, Error, Registry, Result, Signals, Wiring};

pub(crate) const FLAT: &str = "flat";

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::observer(
        FLAT,
        "Topology: loadings, powers, busbars and timers, scaled",
        flat::scaled,
    ))?;
    registry.add(Entry::observer(
        "grid2op",
        "Topology: Grid2Op's observation vector",
        flat::grid2op,
    ))?;
    let about = "Topology: recent features of each grid element, and its busbar";
    registry.add(Entry::observer("graph", about, graph::Graph::new))
}

/// One number of the signal buffer, shifted and scaled.
#[derive(Clone, Copy)]
struct Tap {
    at: usize,
    centre: f64,
    gain: f64,
}

impl Tap {
    #[inline]
    fn read(self, signals: Signals) -> f32 {
        ((signals.buffer()[self.at] - self.centre) * self.gain) as f32
    }
}

/// One position of `topo_vect`.
#[derive(Clone, Copy)]
struct Position {
    /// Its z-scored active power.
    power: Tap,
    /// The line of which it is an end.
    line: Option<usize>,
    is_extremity: bool,
}

fn positions(wiring: &mut Wiring) -> Result<Vec<Position>> {
    let [kinds, ids, means, deviations] =
        ["position_kind", "position_element", "power_mean", "power_std"]
            .map(|c| wiring.constant(c));
    let powers = ["p_or", "p_ex", "gen_p", "load_p"].map(|name| wiring.signal(name));
    let mut powers = powers.into_iter().collect::<Result<Vec<_>>>()?;
    powers.extend(wiring.signal("storage_power").ok());
    let mut positions = Vec::new();
    for (((&kind, &id), &centre), deviation) in kinds?.iter().zip(ids?).zip(means?).zip(deviations?)
    {
        let (kind, id) = (kind as usize, id as usize);
        let signal = powers.get(kind).filter(|signal| id < signal.width());
        let missing = || Error::input("`position_element` names an element that is missing");
        let at = signal.ok_or_else(missing)?.range().start + id;
        let power = Tap { at, centre, gain: 1.0 / deviation };
        positions.push(Position { power, line: (kind < 2).then_some(id), is_extremity: kind == 1 });
    }
    Ok(positions)
}

/// 0 on busbar 1, 1 on busbar 2, and -1 if disconnected.
fn busbar_code(busbar: f64) -> f32 {
    (busbar - 1.0).max(-1.0) as f32
}
