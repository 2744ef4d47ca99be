//! Ways to play jobs of a few minutes in steps of an hour, without billing an hour for each.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::machine;
use crate::settings::Settings;
use crate::simulator::Job;

const HOUR: u32 = 3600;
/// Fewer short jobs than this in an hour are each rounded up, as longer ones are.
const MANY_SHORT_JOBS: usize = 10;

/// A logged job with its place on the nodes settled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shaped {
    pub seconds: u32,
    pub nodes: u32,
    /// On each node.
    pub cores: u32,
}

impl Shaped {
    pub fn minutes(self) -> u32 {
        self.seconds.div_ceil(60).max(1)
    }

    pub fn rounded_up(self) -> Job {
        Job { hours: self.minutes().div_ceil(60), nodes: self.nodes, cores: self.cores.max(1) }
    }
}

/// One hour's jobs. If many last half an hour or less, those run one after another, the widest
/// first, in as few jobs of one hour as hold them.
pub(super) fn packed(hour: &[Shaped]) -> Vec<Shaped> {
    let (mut short, mut jobs): (Vec<Shaped>, Vec<Shaped>) =
        hour.iter().partition(|job| job.seconds <= HOUR / 2);
    if short.len() < MANY_SHORT_JOBS {
        return hour.to_vec();
    }
    short.sort_by_key(|job| Reverse((job.nodes, job.cores)));
    short.dedup_by(|job, lane| {
        let fits = job.cores <= lane.cores && lane.seconds + job.seconds <= HOUR;
        lane.seconds += if fits { job.seconds } else { 0 };
        fits
    });
    jobs.append(&mut short);
    jobs
}

/// PowerSched's: one hour's jobs with those alike together, the most work first. Each group of jobs
/// shorter than an hour becomes a single job of one hour, or several if the machine is too small.
pub(super) fn grouped(hour: &[Shaped], settings: &Settings) -> Vec<Shaped> {
    let (mut groups, mut places) = (Vec::<(Shaped, u64)>::new(), HashMap::new());
    for job in hour {
        let place = *places.entry((job.nodes, job.cores, job.minutes())).or_insert(groups.len());
        if place == groups.len() {
            groups.push((*job, 0));
        }
        groups[place].1 += 1;
    }
    let core_minutes = |&(job, count): &(Shaped, u64)| {
        [job.minutes(), job.nodes, job.cores].into_iter().map(u128::from).product::<u128>()
            * u128::from(count)
    };
    groups.sort_by_key(|group| Reverse(core_minutes(group)));
    let pack = |group: &(Shaped, u64)| {
        let (job, count) = *group;
        if job.minutes() >= 60 {
            return std::iter::repeat_n(job, count as usize);
        }
        let cpus = (core_minutes(group).div_ceil(60) as u64).max(1);
        let pieces = cpus.div_ceil(settings.cores()).min(count);
        let each = u32::try_from(cpus.div_ceil(pieces)).unwrap_or(u32::MAX);
        let (nodes, cores) = machine::spread(each, settings.cores_per_node());
        std::iter::repeat_n(Shaped { seconds: HOUR, nodes, cores }, pieces as usize)
    };
    groups.iter().flat_map(pack).collect()
}
