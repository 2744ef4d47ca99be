//! The rewards. Each has one term for running the grid, and one for a blackout.

use rlgrid_core::{Entry, Error, Registry, Result, Reward, Signal, Signals, Tick, Wiring, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const LOSS: &str = "loss";
pub(crate) const L2RPN: &str = "l2rpn";
pub(crate) const COST: &str = "cost";
pub(crate) const REDISPATCH: &str = "redispatch";
pub(crate) const ALARM: &str = "alarm";
pub(crate) const ALERT: &str = "alert";

/// What a step is worth while the grid runs.
type Worth = Box<dyn Fn(Signals, Tick) -> f64 + Send>;
type Wire = fn(&mut Wiring) -> Result<Worth>;

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let rewards: [(&str, &str, Wire, f64); 6] = [
        (LOSS, "Topology: load over generation, less 0.9", loss, -1.0),
        (L2RPN, "Topology: the lines' spare capacity, as in Grid2Op", l2rpn, 0.0),
        (COST, "Topology: minus the priced losses that the score counts", cost, -1.0),
        (
            REDISPATCH,
            "Topology: Grid2Op's RedispReward, of losses, redispatch and storage",
            redispatch,
            -10.0,
        ),
        (ALARM, "Topology: Grid2Op's AlarmReward, for foretelling a blackout", alarm, -1.0),
        (ALERT, "Topology: Grid2Op's AlertReward, for knowing which attacks are fatal", alert, 0.0),
    ];
    rewards.into_iter().try_for_each(|(name, about, wire, blackout)| {
        let build = move |Settings { blackout }, wiring: &mut Wiring| {
            require!(blackout.is_finite(), "`reward.blackout` must be finite");
            Ok(GridReward {
                name,
                worth: wire(wiring)?,
                earned: [ALARM, ALERT]
                    .contains(&name)
                    .then(|| wiring.signal(&format!("{name}_reward")))
                    .transpose()?,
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
    /// The reward of the step that ends in a blackout, unless an alarm or an alert is judged then.
    blackout: f64,
}

struct GridReward {
    name: &'static str,
    worth: Worth,
    /// What warnings earn, which replaces `blackout` unless it is zero.
    earned: Option<Signal>,
    is_over: Signal,
    blackout: f64,
}

impl Reward for GridReward {
    fn terms(&self) -> Vec<String> {
        vec![self.name.to_owned(), "blackout".to_owned()]
    }

    fn score(&mut self, signals: Signals, tick: Tick, terms: &mut [f64]) -> Result<()> {
        if signals.get(self.is_over) == 0.0 {
            terms[0] = (self.worth)(signals, tick);
        } else if let Some(earned) = self.earned.map(|at| signals.get(at)).filter(|&x| x != 0.0) {
            terms[0] = earned;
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
    Ok(Box::new(move |signals, _| ratio(signals.get(load), signals.get(generation)) - 0.9))
}

fn l2rpn(wiring: &mut Wiring) -> Result<Worth> {
    let (amps, rows_left) = (wiring.signal("a_or")?, wiring.signal("rows_left")?);
    let limits = wiring.constant("thermal_limit")?.to_vec();
    Ok(Box::new(move |signals, _| {
        let loading =
            signals[amps].iter().zip(&limits).map(|(a, limit)| (a / (limit + 0.1)).min(1.0));
        if signals.get(rows_left) == 0.0 { 0.0 } else { loading.map(|x| 1.0 - x * x).sum() }
    }))
}

fn highest_cost(wiring: &Wiring) -> Result<f64> {
    let costs = wiring.constant("gen_cost")?;
    require!(!costs.is_empty(), "it needs marginal costs, but the folder has no prods_charac.csv");
    Ok(costs.iter().copied().fold(0.0, f64::max))
}

fn cost(wiring: &mut Wiring) -> Result<Worth> {
    highest_cost(wiring)?;
    let cost = wiring.signal("cost")?;
    Ok(Box::new(move |signals, _| -signals.get(cost)))
}

fn redispatch(wiring: &mut Wiring) -> Result<Worth> {
    /// What a redispatched MW costs, against one that is lost.
    const WEIGHT: f64 = 5.0;
    const REFUSED_AT_THE_END: f64 = -10.0;
    let [cost, load, price, minutes, refused, rows_left, dispatch] =
        ["cost", "total_load", "price", "delta_time", "refused", "rows_left", "actual_dispatch"]
            .map(|name| wiring.signal(name));
    let (cost, load, price, minutes) = (cost?, load?, price?, minutes?);
    let (refused, rows_left, dispatch) = (refused?, rows_left?, dispatch?);
    let storage = wiring.signal("storage_power").ok();
    let capacity: f64 = wiring.constant("gen_pmax")?.iter().sum();
    let worst = (WEIGHT + 0.05) * capacity * highest_cost(wiring)?;
    Ok(Box::new(move |signals, _| {
        if signals.get(refused) != 0.0 {
            return if signals.get(rows_left) == 0.0 { REFUSED_AT_THE_END } else { 0.0 };
        }
        let total = |signal: Signal| signals[signal].iter().map(|mw| mw.abs()).sum::<f64>();
        let moved = WEIGHT * total(dispatch) + storage.map_or(0.0, total);
        let regret = signals.get(cost) + moved * signals.get(price);
        ratio(worst - regret, 60.0 / signals.get(minutes) * signals.get(load))
    }))
}

fn alarm(wiring: &mut Wiring) -> Result<Worth> {
    require!(wiring.scalar("has_alarms")? != 0.0, "it needs a folder with alarms");
    Ok(Box::new(|_, tick| (tick == Tick::Truncated).into()))
}

fn alert(wiring: &mut Wiring) -> Result<Worth> {
    let earned = wiring.signal("alert_reward");
    let earned = earned.map_err(|_| Error::input("it needs a folder with alerts"))?;
    Ok(Box::new(
        move |signals, tick| if tick == Tick::Truncated { 1.0 } else { signals.get(earned) },
    ))
}
