//! Random jobs with a log's statistics for each hour of the day.

use std::collections::BTreeMap;
use std::ops::Range;

use rlgrid_core::random::{RngExt, Stream};

use super::Log;
use crate::DAY;
use crate::simulator::Job;

#[derive(Debug)]
pub(super) struct Profile(Vec<HourOfDay>);

#[derive(Debug, Default)]
struct HourOfDay {
    /// How many jobs came in this hour on each day, days without any included.
    counts: Vec<usize>,
    /// Their sum.
    logged: usize,
    templates: Vec<Job>,
    /// The running sum of the templates' weights.
    weights: Vec<u64>,
}

impl Profile {
    pub fn of(log: &Log, hours: Range<usize>) -> Self {
        let hour_of_day = |wanted: usize| {
            let skip = (wanted as i64 - log.first_hour - hours.start as i64).rem_euclid(DAY as i64);
            HourOfDay::of(
                log,
                (hours.start + skip as usize..hours.end.min(log.hours())).step_by(DAY),
            )
        };
        Self((0..DAY).map(hour_of_day).collect())
    }

    /// Appends an hour's jobs.
    pub fn draw(&self, hour_of_day: usize, scale: f64, stream: &mut Stream, jobs: &mut Vec<Job>) {
        let HourOfDay { counts, logged, templates, weights } = &self.0[hour_of_day];
        let Some(&total) = weights.last() else { return };
        let count = counts[stream.random_range(0..counts.len() as u32) as usize];
        let extra = (0..count).filter(|_| scale.fract() > 0.0 && stream.random_bool(scale.fract()));
        let count = count * scale as usize + extra.count();
        if count == 0 {
            return;
        }
        // Evenly spaced points from a random start give each template weight × count / logged
        // copies, rounded up or down at random, without visiting every template.
        let (spacing, start) = (*logged as f64 / count as f64, stream.random::<f64>());
        let points = (0..count).map(|nth| ((start + nth as f64) * spacing) as u64);
        let template = |point| templates[weights.partition_point(|&sum| sum <= point)];
        jobs.extend(points.take_while(|&point| point < total).map(template));
    }
}

impl HourOfDay {
    fn of(log: &Log, hours: impl Iterator<Item = usize>) -> Self {
        let mut profile = Self::default();
        let (mut short_minutes, mut long) = (BTreeMap::<_, u64>::new(), Vec::new());
        for hour in hours {
            let jobs = log.jobs(hour..hour + 1);
            profile.counts.push(jobs.len());
            profile.logged += jobs.len();
            for (job, &minutes) in jobs.iter().zip(log.minutes(hour..hour + 1)) {
                if minutes < 60 {
                    *short_minutes.entry((job.nodes, job.cores)).or_default() += u64::from(minutes);
                } else {
                    long.push((*job, 1));
                }
            }
        }
        let pooled = short_minutes.into_iter();
        let pooled =
            pooled.map(|((nodes, cores), sum)| (Job { hours: 1, nodes, cores }, sum.div_ceil(60)));
        for (job, weight) in pooled.chain(long) {
            profile.templates.push(job);
            profile.weights.push(profile.weights.last().unwrap_or(&0) + weight);
        }
        profile
    }
}
