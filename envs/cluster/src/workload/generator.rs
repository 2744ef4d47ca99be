//! Synthetic jobs.

use rand_distr::Poisson;
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Result, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::durations;
use crate::settings::{MAX_JOBS_PER_HOUR, MAX_NODES, Settings};
use crate::simulator::Job;
use crate::{Remarks, machine};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Distribution {
    /// Uniform within `jitter` of `mean`.
    Flat,
    /// Poisson with `mean`.
    Poisson,
    /// Uniform from `min` to `max`.
    Uniform,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quantity {
    /// The mean of a `flat` or a `poisson` draw.
    mean: f64,
    /// How far a `flat` draw strays from the mean.
    jitter: u32,
    /// The least value of any draw.
    min: u32,
    /// The greatest value of any draw.
    pub max: u32,
}

impl Quantity {
    pub fn new(mean: f64, min: u32, max: u32) -> Self {
        Self { mean, jitter: 0, min, max }
    }

    pub fn validate(&self, key: &str, least: u32, most: u32) -> Result<()> {
        let Self { mean, jitter, min, max } = *self;
        require!(min <= max, "`env.{key}.min` is {min}, which is above `env.{key}.max`, {max}");
        require!(min >= least, "`env.{key}.min` must be at least {least}");
        require!(max <= most, "`env.{key}.max` must be at most {most}");
        require!(jitter <= most, "`env.{key}.jitter` must be at most {most}");
        require!((0.0..=most.into()).contains(&mean), "`env.{key}.mean` must be from 0 to {most}");
        Ok(())
    }

    /// Refuses what a distribution would pass over or cut. `default` is what the user has not set.
    fn validate_for(&self, distribution: Distribution, key: &str, default: Self) -> Result<()> {
        let Self { mean, jitter, min, max } = *self;
        require!(
            jitter == 0 || distribution == Distribution::Flat,
            "`env.{key}.jitter` needs `env.generator=flat`"
        );
        if distribution == Distribution::Uniform {
            require!(
                mean == default.mean,
                "`env.generator=uniform` draws from `env.{key}.min` to `max`, and has no use for \
                 `env.{key}.mean`"
            );
            return Ok(());
        }
        // A bound that the user has set is meant to cut.
        require!(
            (mean >= min.into() || min != default.min)
                && (mean <= max.into() || max != default.max),
            "`env.{key}.mean` is {mean}, but draws are kept from `env.{key}.min`, {min}, to \
             `env.{key}.max`, {max}; change one of them"
        );
        require!(
            distribution != Distribution::Flat || mean.fract() == 0.0,
            "`env.{key}.mean` is {mean}, but a `flat` draw needs a whole number; set \
             `env.generator=poisson`, or `env.arrival_scale`"
        );
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Burst {
    /// The chance of a burst in each hour.
    #[schemars(range(min = 0, max = 1))]
    probability: f64,
    /// The least and most jobs in a burst.
    count: [u32; 2],
    /// The least and most hours of each job.
    hours: [u32; 2],
    /// The least and most nodes of each job.
    nodes: [u32; 2],
    /// The least and most cores on each node.
    cores: [u32; 2],
}

impl Burst {
    pub const SMALL: Self =
        Self { probability: 0.0, count: [50, 1500], hours: [1, 2], nodes: [1, 1], cores: [1, 4] };
    pub const HEAVY: Self = Self {
        probability: 0.0,
        count: [1, 12],
        hours: [72, 170],
        nodes: [4, 16],
        cores: [32, 96],
    };

    pub fn happens(&self) -> bool {
        self.probability > 0.0
    }

    pub fn validate(&self, key: &str) -> Result<()> {
        let Self { count, hours, nodes, cores, .. } = *self;
        for (field, [min, max]) in
            [("count", count), ("hours", hours), ("nodes", nodes), ("cores", cores)]
        {
            require!(
                min <= max && max <= MAX_JOBS_PER_HOUR,
                "`env.{key}.{field}` must be [least, most], neither above {MAX_JOBS_PER_HOUR}"
            );
        }
        Ok(())
    }
}

/// Draws one quantity, clipped to a range.
#[derive(Clone, Copy, Debug)]
struct Sampler {
    shape: Shape,
    min: u32,
    max: u32,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Between(i64, i64),
    Poisson(Poisson<f64>),
}

impl Sampler {
    fn new(quantity: Quantity, distribution: Distribution) -> Self {
        let Quantity { mean, jitter, min, max } = quantity;
        let (middle, jitter) = (mean.round() as i64, i64::from(jitter));
        let shape = match distribution {
            Distribution::Flat => Shape::Between(middle - jitter, middle + jitter),
            Distribution::Poisson => {
                Poisson::new(mean).map_or(Shape::Between(0, 0), Shape::Poisson)
            }
            Distribution::Uniform => Shape::Between(min.into(), max.into()),
        };
        Self { shape, min, max }
    }

    /// Uniform over as much of `range` as this sampler allows.
    fn within(self, range: [u32; 2]) -> Self {
        let [low, high] = range.map(|end| end.clamp(self.min, self.max).into());
        Self { shape: Shape::Between(low, high), ..self }
    }

    fn is_random(&self) -> bool {
        self.min < self.max && !matches!(self.shape, Shape::Between(low, high) if low == high)
    }

    #[inline]
    fn draw(&self, stream: &mut Stream) -> u32 {
        let value = match self.shape {
            Shape::Between(low, high) if low == high => low,
            Shape::Between(low, high) => stream.random_range(low..=high),
            Shape::Poisson(poisson) => stream.sample(poisson) as i64,
        };
        value.clamp(self.min.into(), self.max.into()) as u32
    }
}

#[derive(Debug)]
pub(super) struct Generator {
    /// The count, hours, nodes and cores.
    steady: [Sampler; 4],
    /// The same for each kind of burst that happens, with its probability.
    bursts: Vec<(f64, [Sampler; 4])>,
    /// Stands in for the steady jobs' hours, unless it is empty.
    durations: Vec<u32>,
    cores_per_node: u32,
}

impl Generator {
    pub fn new(settings: &Settings, remarks: &mut Remarks) -> Result<Self> {
        let distribution = settings.generator.unwrap_or(Distribution::Flat);
        let (mut named, defaults) = (settings.quantities(), Settings::default());
        for ((key, quantity), (_, default)) in named.into_iter().zip(defaults.quantities()) {
            quantity.validate_for(distribution, key, default)?;
        }
        // Unless the user says how many cores a job wants, it wants no more than a node has.
        if settings.job_cores == defaults.job_cores {
            named[3].1.max = defaults.job_cores.max.min(settings.cores_per_node());
        }
        let [_, hours, nodes, cores] = named.map(|(_, quantity)| quantity);
        require!(
            settings.durations.is_none()
                || (hours.mean, hours.jitter) == (defaults.job_hours.mean, 0),
            "`env.durations` gives the run times, so `env.job_hours` has no effect; set one of them"
        );
        let usual = |quantity: Quantity| match distribution {
            Distribution::Uniform => quantity.min,
            _ => (quantity.mean as u32).clamp(quantity.min, quantity.max),
        };
        let (width, _) = fitted(usual(nodes), usual(cores), settings.cores_per_node());
        require!(
            width <= settings.nodes(),
            "the jobs of `env.job_nodes` and `env.job_cores` need {width} nodes, but `env.nodes` is {}",
            settings.nodes()
        );
        for (key, burst, default) in [
            ("small_bursts", settings.small_bursts, Burst::SMALL),
            ("heavy_bursts", settings.heavy_bursts, Burst::HEAVY),
        ] {
            for (field, range, default, Quantity { min, max, .. }) in [
                ("hours", burst.hours, default.hours, hours),
                ("nodes", burst.nodes, default.nodes, nodes),
                ("cores", burst.cores, default.cores, cores),
            ] {
                require!(
                    !burst.happens() || range == default || (min <= range[0] && range[1] <= max),
                    "`env.{key}.{field}` must lie within `env.job_{field}.min`, {min}, and `max`, {max}"
                );
            }
        }
        let steady = named.map(|(_, quantity)| Sampler::new(quantity, distribution));
        let burst = |burst: Burst| {
            let [_, hours, nodes, cores] = steady;
            let count = Sampler { min: 0, max: MAX_JOBS_PER_HOUR, ..hours }.within(burst.count);
            let job =
                [hours.within(burst.hours), nodes.within(burst.nodes), cores.within(burst.cores)];
            (burst.probability, [count, job[0], job[1], job[2]])
        };
        let bursts =
            [settings.small_bursts, settings.heavy_bursts].into_iter().filter(Burst::happens);
        let durations = settings.durations.as_ref().map(|path| durations::read(path, remarks));
        Ok(Self {
            steady,
            bursts: bursts.map(burst).collect(),
            durations: durations.transpose()?.unwrap_or_default(),
            cores_per_node: settings.cores_per_node(),
        })
    }

    pub fn is_random(&self) -> bool {
        self.steady.iter().any(Sampler::is_random)
            || !self.bursts.is_empty()
            || !self.durations.is_empty()
    }

    /// The most jobs that an hour can bring.
    pub fn most_jobs(&self) -> usize {
        let most = |[count, ..]: &[Sampler; 4]| match count.shape {
            Shape::Between(_, high) => high.clamp(count.min.into(), count.max.into()) as usize,
            Shape::Poisson(_) => count.max as usize,
        };
        most(&self.steady) + self.bursts.iter().map(|(_, samplers)| most(samplers)).sum::<usize>()
    }

    /// Appends an hour's jobs.
    pub fn draw(&self, stream: &mut Stream, jobs: &mut Vec<Job>) {
        let first = jobs.len();
        batch(&self.steady, &self.durations, stream, jobs);
        for (probability, samplers) in &self.bursts {
            if stream.random_bool(*probability) {
                batch(samplers, &[], stream, jobs);
            }
        }
        if self.steady[3].max > self.cores_per_node {
            for job in &mut jobs[first..] {
                (job.nodes, job.cores) = fitted(job.nodes, job.cores, self.cores_per_node);
            }
        }
    }
}

/// A job that wants more cores on a node than there are keeps them all, on more nodes.
fn fitted(nodes: u32, cores: u32, cores_per_node: u32) -> (u32, u32) {
    if cores <= cores_per_node {
        return (nodes, cores);
    }
    let (nodes, cores) = machine::spread(nodes * cores, cores_per_node);
    // Any job wider than the widest machine waits until it is lost.
    (nodes.min(MAX_NODES + 1), cores)
}

fn batch(samplers: &[Sampler; 4], durations: &[u32], stream: &mut Stream, jobs: &mut Vec<Job>) {
    let [count, hours, nodes, cores] = samplers;
    jobs.extend((0..count.draw(stream)).map(|_| Job {
        hours: match durations {
            [] => hours.draw(stream),
            _ => durations[stream.random_range(0..durations.len() as u32) as usize],
        },
        nodes: nodes.draw(stream),
        cores: cores.draw(stream),
    }));
}
