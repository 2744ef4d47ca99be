//! How the admittance of a load or generator varies with its voltage.

/// The factor on a rated conductance or susceptance, as a function of the per-unit voltage `u`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Curve {
    /// Above `vmax`: a constant.
    pub high: f64,
    /// Down to `vmin`: the coefficients of 1, 1/u and 1/u², which are the shares of constant
    /// impedance, current and power.
    pub normal: [f64; 3],
    /// Down to `vlow`: the coefficients of 1 and 1/u.
    pub low: [f64; 2],
    /// Below that: a constant.
    pub collapsed: f64,
}

impl Curve {
    pub const fn constant(factor: f64) -> Self {
        Self { high: factor, normal: [factor, 0.0, 0.0], low: [factor, 0.0], collapsed: factor }
    }

    /// A load's mix of constant impedance, current and power. Between `vmin` and `vlow` its
    /// current falls in a straight line to that of the rated impedance.
    pub fn load(shares @ [z, i, p]: [f64; 3], [vlow, vmin, vmax]: [f64; 3]) -> Self {
        let low = if vmin > vlow {
            let slope = (i + p / vmin - (i + p) * vlow) / (vmin - vlow);
            [z + slope, (i + p - slope) * vlow]
        } else {
            [1.0, 0.0]
        };
        Self { high: z + i / vmax + p / (vmax * vmax), normal: shares, low, collapsed: 1.0 }
    }

    /// Constant power, and outside the band the impedance that draws it at the band's edge.
    pub fn power_in_band(vmin: f64, vmax: f64) -> Self {
        let edge = |v: f64| if v > 0.0 { 1.0 / (v * v) } else { 1.0 };
        Self { high: edge(vmax), normal: [0.0, 0.0, 1.0], ..Self::constant(edge(vmin)) }
    }

    /// Scales the impedances that it becomes outside its band.
    pub fn with_impedance_share(self, share: f64) -> Self {
        let low = self.low.map(|coefficient| coefficient * share);
        Self { high: self.high * share, low, collapsed: self.collapsed * share, ..self }
    }
}

/// The whole voltage dependence of a branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Law {
    /// `vlow`, `vmin` and `vmax`.
    pub limits: [f64; 3],
    /// For active and for reactive power.
    pub curves: [Curve; 2],
    /// In the normal band, active and reactive power go as `u` to these powers instead.
    pub exponents: Option<[f64; 2]>,
    /// The load drops out smoothly around this voltage.
    pub cutoff: Option<f64>,
}

impl Law {
    pub const IMPEDANCE: Self = Self::new([0.0; 3], [Curve::constant(1.0); 2]);
    pub const CONSTANT_POWER: [f64; 3] = [0.0, 0.0, 1.0];

    pub const fn new(limits: [f64; 3], curves: [Curve; 2]) -> Self {
        Self { limits, curves, exponents: None, cutoff: None }
    }

    pub fn load(shares: [f64; 3], limits: [f64; 3]) -> Self {
        Self::new(limits, [Curve::load(shares, limits); 2])
    }

    /// Constant power at any voltage that a live feeder has.
    pub fn unlimited_power() -> Self {
        const DEAD_PU: f64 = 0.1;
        Self::new([0.0, DEAD_PU, f64::INFINITY], [Curve::power_in_band(DEAD_PU, f64::INFINITY); 2])
    }

    /// Constant power, but never more current than at `vmin`.
    pub fn current_limited(vmin: f64) -> Self {
        let curve = Curve { low: [0.0, 1.0 / vmin], ..Curve::power_in_band(vmin, f64::INFINITY) };
        Self::new([0.0, vmin, f64::INFINITY], [curve; 2])
    }

    /// Whether the curves alone describe it.
    pub fn is_polynomial(&self) -> bool {
        self.exponents.is_none() && self.cutoff.is_none()
    }

    /// On the rated conductance and susceptance, at the per-unit voltage `u`.
    pub fn factors(&self, u: f64) -> [f64; 2] {
        let [vlow, vmin, vmax] = self.limits;
        let factors = self.curves.map(|Curve { high, normal, low, collapsed }| match u {
            _ if u <= vlow => collapsed,
            _ if u <= vmin => low[0] + low[1] / u,
            _ if u <= vmax => normal[0] + (normal[1] + normal[2] / u) / u,
            _ => high,
        });
        self.refine(u, factors)
    }

    /// Corrects the `factors` that the curves give at `u` for the terms that they cannot hold.
    pub fn refine(&self, u: f64, mut factors: [f64; 2]) -> [f64; 2] {
        let [vlow, vmin, vmax] = self.limits;
        if u <= vlow {
            return factors;
        }
        if let Some(exponents) = self.exponents.filter(|_| u > vmin && u <= vmax) {
            let log = u.ln();
            factors = exponents.map(|exponent| ((exponent - 2.0) * log).exp());
        }
        if let Some(cutoff) = self.cutoff {
            let share = 0.5 * (1.0 + (500.0 * (u - cutoff)).tanh());
            factors = factors.map(|factor| factor * share);
        }
        factors
    }
}
