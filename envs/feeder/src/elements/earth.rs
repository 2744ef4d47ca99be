//! The impedance of conductors above, or in, an earth of finite resistivity.

use std::f64::consts::{PI, SQRT_2, TAU};

use crate::error::Result;
use crate::matrix::Complex;
use crate::script::Value;

/// In henries and farads per metre, rounded as OpenDSS rounds them.
const MU_0: f64 = 12.56637e-7;
pub const EPSILON_0: f64 = 8.854e-12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EarthModel {
    /// The first terms of Carson's series.
    Carson,
    /// Carson's series to the fourth power.
    FullCarson,
    /// A perfect conductor at a complex depth.
    Deri,
}

impl EarthModel {
    pub fn parse(value: Value) -> Result<Self> {
        Ok(match value.choice(&["carson", "fullcarson", "deri"])? {
            "carson" => Self::Carson,
            "fullcarson" => Self::FullCarson,
            _ => Self::Deri,
        })
    }
}

/// The surroundings of a line. Lengths are in metres, and impedances in ohms per metre.
#[derive(Clone, Copy, Debug)]
pub struct Earth {
    pub model: EarthModel,
    pub resistivity: f64,
    pub frequency: f64,
}

impl Earth {
    /// Between two conductors at `[x, height]` whose mean distance is `distance`. For a conductor
    /// with itself, that is its geometric mean radius, and its resistance is not included.
    pub fn mutual(&self, a: [f64; 2], b: [f64; 2], distance: f64) -> Complex {
        let (apart, heights) = (a[0] - b[0], a[1].abs() + b[1].abs());
        let j = Complex::I;
        let logarithm = match self.model {
            EarthModel::Carson => {
                (658.5 * (self.resistivity / self.frequency).sqrt()).ln() - j * PI / 4.0
            }
            EarthModel::FullCarson => {
                let to_image = apart.hypot(heights);
                let k = 2.8099e-3 * to_image * (self.frequency / self.resistivity).sqrt();
                to_image.ln() - 2.0 * j * carson_series(k, (heights / to_image).acos())
            }
            EarthModel::Deri => {
                let depth = (self.resistivity / (j * TAU * self.frequency * MU_0)).sqrt();
                ((heights + 2.0 * depth).powi(2) + apart * apart).sqrt().ln()
            }
        };
        j * self.frequency * MU_0 * (logarithm - distance.ln())
    }

    /// With Deri's model, OpenDSS finds the skin effect from the resistance to direct current.
    pub fn resistance(&self, dc: f64, ac: f64) -> f64 {
        if self.model != EarthModel::Deri || dc == 0.0 {
            return ac;
        }
        let diagonal = Complex::new(1.0, 1.0);
        let argument = diagonal * (self.frequency * MU_0 / dc).sqrt();
        let ratio = if argument.norm() > 35.0 { Complex::ONE } else { bessel_ratio(argument) };
        (diagonal * ratio).re * (dc * self.frequency * MU_0).sqrt() / 2.0
    }
}

/// Carson's P + jQ.
fn carson_series(k: f64, theta: f64) -> Complex {
    const B1: f64 = 1.0 / (3.0 * SQRT_2);
    const B2: f64 = 1.0 / 16.0;
    const C2: f64 = 1.365_931_5;
    let (b3, b4, c4) = (B1 / 15.0, B2 / 24.0, C2 + 1.0 / 4.0 + 1.0 / 6.0);
    let plain = |n: i32| k.powi(n) * (f64::from(n) * theta).cos();
    let logarithmic =
        |n: i32, c: f64| (c - k.ln()) * plain(n) + k.powi(n) * theta * (f64::from(n) * theta).sin();
    let p = PI / 8.0 - B1 * plain(1) + B2 * logarithmic(2, C2) + b3 * plain(3)
        - b4 * PI / 4.0 * plain(4);
    let q = 0.5 * (1.85138 / k).ln() + B1 * plain(1) - B2 * PI / 4.0 * plain(2) + b3 * plain(3)
        - b4 * logarithmic(4, c4);
    Complex::new(p, q)
}

/// I₀(z) / I₁(z), from their power series.
fn bessel_ratio(z: Complex) -> Complex {
    let (mut term, mut i0, mut i1) = (Complex::ONE, Complex::ONE, Complex::ONE);
    for k in (1..100).map(f64::from) {
        term *= z * z / (4.0 * k * k);
        i0 += term;
        i1 += term / (k + 1.0);
        if term.l1_norm() < 1e-17 {
            break;
        }
    }
    i0 / (i1 * z / 2.0)
}
