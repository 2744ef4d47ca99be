//! What a model draws and how fast it answers, by batch size.

mod fit;
mod table;

use std::path::Path;

use rand_distr::StandardNormal;
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Error, Result};
use serde::Deserialize;

pub(crate) use fit::Logistic;

use crate::settings::SiteSettings;

/// Up to this many replicas are drawn one by one; the mean of more is taken to be normal.
const MAX_DRAWN_REPLICAS: u32 = 30;

/// One model on one kind of GPU.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Curves {
    pub name: String,
    pub gpus_per_replica: u32,
    pub deadline_seconds: Option<f64>,
    pub fits: Fits,
    pub points: Vec<Point>,
}

/// Smooth curves per replica over log2(batch), for what needs a slope: watts, seconds, tokens/s.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Fits {
    pub power: Logistic,
    pub latency: Logistic,
    pub throughput: Logistic,
}

/// The measurements at one batch size.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Point {
    pub batch: u32,
    pub gpu_watts: f64,
    pub gpu_watts_sd: f64,
    pub latency: Latency,
}

impl Point {
    /// Tokens per second from one replica. A drawn latency can come near zero, so the mean serves.
    pub fn throughput(&self) -> f64 {
        f64::from(self.batch) / self.latency.mean
    }
}

/// A replica's inter-token latency in seconds: a shifted mixture of two lognormals.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Latency {
    pub mean: f64,
    sd: f64,
    shift: f64,
    first_share: f64,
    sigmas: [f64; 2],
    scales: [f64; 2],
}

impl Latency {
    /// The single lognormal with these moments.
    fn from_moments(mean: f64, sd: f64) -> Self {
        let variance = (sd / mean).powi(2).ln_1p();
        let (sigma, scale) = (variance.sqrt(), mean * (-variance / 2.0).exp());
        Self { mean, sd, shift: 0.0, first_share: 1.0, sigmas: [sigma; 2], scales: [scale; 2] }
    }

    /// The chance that the mean over `replicas` is above `deadline`. For a few replicas it is that
    /// of the shifted lognormal with the same moments.
    pub fn chance_over(&self, deadline: f64, replicas: u32) -> f64 {
        let sd = self.sd / f64::from(replicas).sqrt();
        let deviates = if replicas == 0 {
            return 0.0;
        } else if sd == 0.0 || deadline.min(self.mean) <= self.shift {
            return f64::from(self.mean > deadline);
        } else if replicas > MAX_DRAWN_REPLICAS {
            (deadline - self.mean) / sd
        } else {
            let excess = Self::from_moments(self.mean - self.shift, sd);
            ((deadline - self.shift) / excess.scales[0]).ln() / excess.sigmas[0]
        };
        libm::erfc(deviates / std::f64::consts::SQRT_2) / 2.0
    }

    /// The deviation of the mixture itself.
    fn mixture_sd(&self) -> f64 {
        let shares = [self.first_share, 1.0 - self.first_share];
        let moment = |n: f64| -> f64 {
            let of = |k: usize| self.scales[k].powf(n) * ((n * self.sigmas[k]).powi(2) / 2.0).exp();
            shares[0] * of(0) + shares[1] * of(1)
        };
        (moment(2.0) - moment(1.0).powi(2)).max(0.0).sqrt()
    }

    /// The mean over `replicas`; 0 if there are none. What it takes from `noise` depends on their
    /// number alone, so every policy meets the same noise.
    pub fn draw(&self, replicas: u32, noise: &mut Stream) -> f64 {
        let count = f64::from(replicas);
        if replicas == 0 {
            return 0.0;
        }
        if replicas > MAX_DRAWN_REPLICAS {
            let deviate: f64 = noise.sample(StandardNormal);
            return (self.mean + deviate * self.sd / count.sqrt()).max(self.shift);
        }
        let excess = (0..replicas).map(|_| {
            let component = usize::from(noise.random::<f64>() >= self.first_share);
            let deviate: f64 = noise.sample(StandardNormal);
            self.scales[component] * (self.sigmas[component] * deviate).exp()
        });
        self.shift + excess.sum::<f64>() / count
    }
}

/// The built-in models, with those of the user's file added or put in their place.
pub(crate) fn catalog(file: Option<&Path>, sites: &[SiteSettings]) -> Result<Vec<Curves>> {
    #[derive(Deserialize)]
    struct Builtin {
        model: Vec<Curves>,
    }
    let builtin: Builtin =
        toml::from_str(include_str!("../data/models.toml")).map_err(Error::failure)?;
    let mut models = builtin.model;
    let Some(file) = file else { return Ok(models) };
    let is_served = |name: &str| sites.iter().flat_map(|s| &s.models).any(|m| m.model == name);
    for mut own in table::read(file, is_served)? {
        if let Some(at) = models.iter().position(|model| model.name == own.name) {
            own.deadline_seconds = own.deadline_seconds.or(models.remove(at).deadline_seconds);
        }
        models.push(own);
    }
    Ok(models)
}

#[cfg(test)]
mod tests {
    use rlgrid_core::random::stream;

    use super::*;

    #[test]
    fn drawn_latencies_have_the_stated_moments_for_few_and_many_replicas() {
        let mixture = catalog(None, &[]).unwrap()[0].points[4].latency;
        for latency in [mixture, Latency::from_moments(0.05, 0.02)] {
            for replicas in [4, 100] {
                let mut noise = stream(1, "test", 0);
                let draws: Vec<f64> =
                    (0..20_000).map(|_| latency.draw(replicas, &mut noise)).collect();
                let mean = draws.iter().sum::<f64>() / 2e4;
                let variance = draws.iter().map(|d| (d - mean).powi(2)).sum::<f64>() / 2e4;
                assert!((mean / latency.mean - 1.0).abs() < 0.01);
                assert!(((variance * f64::from(replicas)).sqrt() / latency.sd - 1.0).abs() < 0.05);
                let deadline = latency.mean + latency.sd / f64::from(replicas).sqrt();
                let missed = draws.iter().filter(|&&draw| draw > deadline).count() as f64 / 2e4;
                let allowed = if replicas > MAX_DRAWN_REPLICAS { 0.01 } else { 0.05 };
                assert!((latency.chance_over(deadline, replicas) - missed).abs() < allowed);
            }
            assert!((latency.mixture_sd() / latency.sd - 1.0).abs() < 1e-3);
        }
    }
}
