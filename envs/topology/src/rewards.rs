//! The four rewards. Each has one term for running the grid, and one for a blackout.

use rlgrid_core::{Entry, Registry, Result, Reward, Signal, Signals, Tick, Wiring, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const LOSS: &str = "loss";
pub(crate) const L2RPN: &str = "l2rpn";
pub(crate) const COST: &str = "cost";
pub(crate) const REDISPATCH: &str = "redispatch";

/// What a step is worth while the grid runs.
type Worth = Box<dyn Fn(Signals) -> f64 + Send>;
type Wire = fn(&mut Wiring) -> Result<Worth>;

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let rewards: [(&str, &str, Wire, f64); 4] = [
        (LOSS, "Topology: load over generation, less 0.9", loss, -1.0),
        (L2RPN, "Topology: the lines' spare capacity, as in Grid2Op", l2rpn, 0.0),
        (COST, "Topology: minus the priced losses that the score counts", cost, -1.0),
        (REDISPATCH, "Topology: Grid2Op's RedispReward, with no redispatching", redispatch, -10.0),
    ];
    rewards.into_iter().try_for_each(|(name, about, wire, blackout)| {
        let build = move |Settings { blackout }, wiring: &mut Wiring| {
            require!(blackout.is_finite(), "`reward.blackout` must be finite");
            Ok(GridReward {
                name,
                worth: wire(wiring)?,
                is_over: wiring.signal("blackout")?,
                blackout,
            })
        };
        registry.add(Entry::reward(name, about, build).defaults(&Settings { blackout }))
    })
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The reward of the step that ends in a blackout.
    blackout: f64,
}

struct GridReward {
    name: &'static str,
    worth: Worth,
    is_over: Signal,
    blackout: f64,
}

impl Reward for GridReward {
    fn terms(&self) -> Vec<String> {
        vec![self.name.to_owned(), "blackout".to_owned()]
    }

    fn score(&mut self, signals: Signals, _: Tick, terms: &mut [f64]) -> Result<()> {
        if signals.get(self.is_over) == 0.0 {
            terms[0] = (self.worth)(signals);
        } else {
            terms[1] = self.blackout;
        }
        Ok(())
    }
}

/// Zero where the grid carries nothing.
fn ratio(above: f64, below: f64) -> f64 {
    if below == 0.0 { 0.0 } else { above / below }
}

fn loss(wiring: &mut Wiring) -> Result<Worth> {
    let (load, generation) = (wiring.signal("total_load")?, wiring.signal("total_generation")?);
    Ok(Box::new(move |signals| ratio(signals.get(load), signals.get(generation)) - 0.9))
}

fn l2rpn(wiring: &mut Wiring) -> Result<Worth> {
    let (amps, rows_left) = (wiring.signal("a_or")?, wiring.signal("rows_left")?);
    let limits = wiring.constant("thermal_limit")?.to_vec();
    Ok(Box::new(move |signals| {
        let loading =
            signals[amps].iter().zip(&limits).map(|(a, limit)| (a / (limit + 0.1)).min(1.0));
        if signals.get(rows_left) == 0.0 { 0.0 } else { loading.map(|x| 1.0 - x * x).sum() }
    }))
}

fn cost(wiring: &mut Wiring) -> Result<Worth> {
    let cost = wiring.signal("cost")?;
    Ok(Box::new(move |signals| -signals.get(cost)))
}

fn redispatch(wiring: &mut Wiring) -> Result<Worth> {
    const STEPS_PER_HOUR: f64 = 12.0;
    let (cost, load) = (wiring.signal("cost")?, wiring.signal("total_load")?);
    let refusals = [wiring.signal("illegal")?, wiring.signal("ambiguous")?];
    let capacity: f64 = wiring.constant("gen_pmax")?.iter().sum();
    let worst = 5.05 * capacity * wiring.constant("gen_cost")?.iter().copied().fold(0.0, f64::max);
    Ok(Box::new(move |signals| {
        let refused = refusals.iter().any(|&flag| signals.get(flag) != 0.0);
        if refused {
            0.0
        } else {
            ratio(worst - signals.get(cost), STEPS_PER_HOUR * signals.get(load))
        }
    }))
}
