//! A grid's equipment in engineering units, as a file gives it.

use num_complex::Complex64;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which of Grid2Op's backends to follow where they disagree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Physics {
    #[default]
    Lightsim2grid,
    Pandapower,
}

/// Every figure of a grid. Elements name their substation by its position in `substations`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Nameplate {
    pub base_mva: f64,
    pub frequency_hz: f64,
    pub substations: Vec<Substation>,
    pub lines: Vec<Line>,
    pub transformers: Vec<Transformer>,
    pub generators: Vec<Generator>,
    pub loads: Vec<Load>,
    pub shunts: Vec<Shunt>,
    /// Fixed injections on busbar 1, which have no place in `topo_vect`.
    pub static_generators: Vec<Load>,
    pub storage: Vec<Storage>,
    pub physics: Physics,
    /// Whether the generators' marginal costs are known.
    pub has_costs: bool,
    /// Whether their kinds, least powers and ramps are.
    pub has_ramps: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Substation {
    pub kv: f64,
    /// Where pictures draw it; y grows downwards.
    pub place: Option<[f64; 2]>,
}

/// Totals over the whole length and all parallel circuits.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Line {
    pub name: Option<String>,
    pub ends: [usize; 2],
    pub r_ohm: f64,
    pub x_ohm: f64,
    pub c_nf: f64,
    pub g_us: f64,
    pub limit_a: f64,
    pub starts_open: bool,
}

/// Totals over all parallel units.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Transformer {
    pub name: Option<String>,
    /// The high-voltage end, then the low-voltage end.
    pub ends: [usize; 2],
    pub mva: f64,
    /// The rated voltage of each winding at its present tap.
    pub winding_kv: [f64; 2],
    pub impedance_percent: f64,
    pub resistance_percent: f64,
    pub magnetising_percent: f64,
    pub iron_loss_kw: f64,
    /// By how much the low-voltage end lags.
    pub shift_degrees: f64,
    pub limit_a: f64,
    pub starts_open: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Generator {
    pub name: Option<String>,
    pub substation: usize,
    pub slack: bool,
    pub mw: f64,
    pub kv: f64,
    /// Never enforced: it only divides reactive power among the generators of one busbar.
    pub mvar_range: Option<[f64; 2]>,
    pub source: String,
    pub min_mw: f64,
    pub max_mw: f64,
    /// In MW a step.
    pub ramp_up: f64,
    pub ramp_down: f64,
    pub marginal_cost: f64,
}

impl Generator {
    /// It can be curtailed if so, and redispatched if not.
    pub fn is_renewable(&self) -> bool {
        matches!(self.source.as_str(), "wind" | "solar")
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Storage {
    pub name: Option<String>,
    pub substation: usize,
    pub min_mwh: f64,
    pub max_mwh: f64,
    pub max_charge_mw: f64,
    pub max_discharge_mw: f64,
    /// What drains away, whether or not it is in use.
    pub loss_mw: f64,
    pub charging_efficiency: f64,
    pub discharging_efficiency: f64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Load {
    pub name: Option<String>,
    pub substation: usize,
    pub mw: f64,
    pub mvar: f64,
}

/// What it draws at its substation's nominal voltage.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Shunt {
    pub substation: usize,
    pub mw: f64,
    pub mvar: f64,
    pub is_out: bool,
}

/// A branch as a two-port, in per unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Admittance {
    /// Of the origin and of the extremity.
    pub own: [Complex64; 2],
    /// What the far end's voltage adds to the current at each.
    pub mutual: [Complex64; 2],
    /// Of the DC model, with its phase shift in radians.
    pub susceptance: f64,
    pub shift: f64,
}

impl Admittance {
    fn new(own: [Complex64; 2], mutual: Complex64, shift: f64) -> Self {
        let susceptance = mutual.norm_sqr() / mutual.im;
        let mutual = [shift, -shift].map(|angle| mutual * Complex64::cis(angle));
        Self { own, mutual, susceptance, shift }
    }
}

impl Line {
    pub fn admittance(&self, grid: &Nameplate) -> Admittance {
        let base_ohm = grid.substations[self.ends[0]].kv.powi(2) / grid.base_mva;
        let series = base_ohm / Complex64::new(self.r_ohm, self.x_ohm);
        let susceptance = std::f64::consts::TAU * grid.frequency_hz * self.c_nf * 1e-9;
        let half_shunt = Complex64::new(self.g_us * 1e-6, susceptance) * base_ohm / 2.0;
        Admittance::new([series + half_shunt; 2], -series, 0.0)
    }
}

impl Transformer {
    /// The T model: the magnetising branch sits between two halves of the leakage impedance.
    pub fn admittance(&self, grid: &Nameplate) -> Admittance {
        let [high, low] = [0, 1].map(|e| self.winding_kv[e] / grid.substations[self.ends[e]].kv);
        let own_base = grid.base_mva / self.mva * low * low;
        let reactance = (self.impedance_percent.powi(2) - self.resistance_percent.powi(2))
            .sqrt()
            .copysign(self.impedance_percent);
        let half = Complex64::new(self.resistance_percent, reactance) * own_base / 200.0;
        let iron = self.iron_loss_kw / 1000.0 / self.mva;
        let magnetising =
            ((self.magnetising_percent / 100.0).powi(2) - iron * iron).max(0.0).sqrt();
        let is_capacitive =
            self.magnetising_percent < 0.0 && grid.physics == Physics::Lightsim2grid;
        let core =
            Complex64::new(iron, if is_capacitive { magnetising } else { -magnetising }) / own_base;
        let series = (half * (2.0 + half * core)).inv();
        let own = series * (1.0 + half * core);
        let ratio = high / low;
        Admittance::new(
            [own / (ratio * ratio), own],
            -series / ratio,
            self.shift_degrees.to_radians(),
        )
    }
}

impl Nameplate {
    /// The names of the lines and then the transformers, as Grid2Op makes them where none is given.
    pub fn branch_names(&self) -> Vec<String> {
        let lines = self.lines.iter().map(|line| (&line.name, line.ends.map(|e| e.to_string())));
        let transformers = self.transformers.iter().map(|transformer| {
            let mut ends = transformer.ends.map(|end| end.to_string());
            ends.sort();
            (&transformer.name, ends)
        });
        let named = lines.chain(transformers).enumerate();
        named.map(|(id, (name, [a, b]))| name.clone().unwrap_or(format!("{a}_{b}_{id}"))).collect()
    }

    pub fn generator_names(&self) -> Vec<String> {
        names("gen", self.generators.iter().map(|unit| (&unit.name, unit.substation)))
    }

    pub fn load_names(&self) -> Vec<String> {
        names("load", self.loads.iter().map(|load| (&load.name, load.substation)))
    }

    pub fn storage_names(&self) -> Vec<String> {
        names("storage", self.storage.iter().map(|unit| (&unit.name, unit.substation)))
    }

    /// The thermal limits of the lines and then the transformers.
    pub fn limits_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        let lines = self.lines.iter_mut().map(|line| &mut line.limit_a);
        lines.chain(self.transformers.iter_mut().map(|transformer| &mut transformer.limit_a))
    }
}

fn names<'a>(kind: &str, all: impl Iterator<Item = (&'a Option<String>, usize)>) -> Vec<String> {
    let name = |(id, (name, at)): (usize, (&Option<String>, usize))| {
        name.clone().unwrap_or(format!("{kind}_{at}_{id}"))
    };
    all.enumerate().map(name).collect()
}
