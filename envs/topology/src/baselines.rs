//! The controllers that the env plays itself. They decide at every step, whatever the gate says.

use rlgrid_core::{Baseline, Error, Result};

use crate::game::{Game, Scene};
use crate::switching::{Switching, Verdict};
use crate::unitary::set_layout;
use crate::world::World;

const DO_NOTHING: &str = "do-nothing";
const RECONNECT: &str = "reconnect";
const GREEDY: &str = "greedy";

/// The peak loading from which `greedy` searches.
const SEARCH_FROM_RHO: f64 = 0.9;
/// Outcomes closer than this are a tie, which the earlier action wins.
const TIE: f64 = 1e-7;

pub(crate) fn declare() -> Vec<Baseline> {
    vec![
        Baseline::new(DO_NOTHING, "Never acts"),
        Baseline::new(RECONNECT, "Closes the first open line that may be closed"),
        Baseline::new(
            GREEDY,
            "From 90% loading, simulates every unitary action and takes the best",
        ),
    ]
}

/// Leaves the baseline's decision in `orders`, and may use `trial` to simulate.
pub(crate) fn decide(
    baseline: &str,
    world: &World,
    scene: Scene,
    game: &Game,
    trial: &mut Game,
    orders: &mut Switching,
) -> Result<()> {
    match baseline {
        DO_NOTHING => orders.clear(),
        GREEDY if game.state.peak_rho() >= SEARCH_FROM_RHO => {
            search(world, scene, game, trial, orders)
        }
        GREEDY | RECONNECT => orders.set_closing(game.state.closable(scene.grid).next()),
        _ => return Err(Error::unknown("baseline", baseline, [DO_NOTHING, RECONNECT, GREEDY])),
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Candidate {
    Close(Option<usize>),
    Layout((usize, u64)),
}

fn search(world: &World, scene: Scene, game: &Game, trial: &mut Game, orders: &mut Switching) {
    let Scene { grid, rules, .. } = scene;
    let write = |candidate, orders: &mut Switching| match candidate {
        Candidate::Close(line) => orders.set_closing(line),
        Candidate::Layout(layout) => set_layout(orders, grid, rules, &game.state, layout),
    };
    let closings = [None].into_iter().chain(game.state.closable(grid).map(Some));
    let allowed = world.unitary.legality(rules, &game.state).filter(|menu| menu.1);
    let layouts = allowed.flat_map(|menu| menu.0).filter_map(|action| world.layout(action));
    let mut best = (f64::INFINITY, Candidate::Close(None));
    for candidate in closings.map(Candidate::Close).chain(layouts.map(Candidate::Layout)) {
        write(candidate, orders);
        trial.simulate(game, scene, orders);
        let survives = trial.verdict == Verdict::Legal && trial.state.blackout.is_none();
        if survives && trial.state.peak_rho() < best.0 - TIE {
            best = (trial.state.peak_rho(), candidate);
        }
    }
    write(best.1, orders);
}
