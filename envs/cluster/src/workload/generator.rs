//! Synthetic jobs.

use rand_distr::Poisson;
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Result, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::durations;
use crate::Remarks;
use crate::settings::{MAX_JOBS_PER_HOUR, Settings};
use crate::simulator::Job;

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

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quantity {
    /// The mean of a `flat` draw, which rounds it, or of a `poisson` draw.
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
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Burst {
    /// The chance of a burst in each hour.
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
        let Self { probability, count, hours, nodes, cores } = *self;
        require!((0.0..=1.0).contains(&probability), "`env.{key}.probability` must be from 0 to 1");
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
}

impl Generator {
    pub fn new(settings: &Settings, remarks: &mut Remarks) -> Result<Self> {
        let Settings { job_count, job_hours, job_nodes, mut job_cores, cores_per_node, .. } =
            *settings;
        job_cores.min = job_cores.min.min(cores_per_node);
        job_cores.max = job_cores.max.min(cores_per_node);
        let distribution = settings.generator.unwrap_or(Distribution::Flat);
        let named = [
            ("count", job_count),
            ("hours", job_hours),
            ("nodes", job_nodes),
            ("cores", job_cores),
        ];
        for (key, Quantity { mean, max, .. }) in named {
            if distribution != Distribution::Uniform && mean > f64::from(max) {
                let limit = format!("`env.job_{key}.mean` is {mean}, but draws are cut to {max}");
                remarks.warnings.push(limit);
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
        batch(&self.steady, &self.durations, stream, jobs);
        for (probability, samplers) in &self.bursts {
            if stream.random_bool(*probability) {
                batch(samplers, &[], stream, jobs);
            }
        }
    }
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
