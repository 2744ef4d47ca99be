//! A site's servers: which model runs on which phase, and what they draw.

use rlgrid_core::random;
use serde::{Deserialize, Serialize};

use crate::curves::Point;
use crate::settings::Ramp;
use crate::shape::uniform;
use crate::system::{Model, Site};

pub(crate) const GPUS_PER_SERVER: u32 = 8;
/// A server's power jitters by this share from second to second, on top of its GPUs' own spread.
const JITTER: f64 = 0.005;

/// The number of replicas at second `t`.
pub(crate) fn replicas_at(initial: u32, ramps: &[Ramp], t: u32) -> u32 {
    let t = f64::from(t);
    let finished = ramps.partition_point(|ramp| ramp.end <= t);
    let level = ramps[..finished].last().map_or(initial, |ramp| ramp.target);
    match ramps.get(finished) {
        Some(ramp) if ramp.start < t => {
            let (from, progress) = (f64::from(level), (t - ramp.start) / (ramp.end - ramp.start));
            (from + (f64::from(ramp.target) - from) * progress).round_ties_even() as u32
        }
        _ => level,
    }
}

/// Some servers on one branch, by the sums that give their power's mean and variance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Servers {
    pub count: u32,
    /// Each server draws a fixed multiple, near 1, of its GPUs' power.
    amplitudes: f64,
    squared_amplitudes: f64,
}

impl Servers {
    /// The mean and variance of their power in kW.
    pub fn kw(&self, point: &Point) -> (f64, f64) {
        let per_server = f64::from(GPUS_PER_SERVER) / 1000.0;
        let (mean, sd) = (point.gpu_watts * per_server, point.gpu_watts_sd * per_server);
        let variance = sd * sd + JITTER * JITTER * (mean * mean + sd * sd);
        (mean * self.amplitudes, variance * self.squared_amplitudes)
    }
}

/// Where one model runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    /// The replicas that its servers hold.
    pub replicas: u32,
    pub branches: [Servers; 3],
}

/// The servers of one site.
///
/// Their amplitudes are independent, so a model that takes the next free servers of a branch draws
/// the same power, in distribution, as one that picks among them at random.
pub(crate) struct Racks {
    pub seed: u64,
    /// For each branch, the sums over its first 0, 1, 2, ... servers.
    running_sums: Vec<Vec<Servers>>,
    /// The site's models, counted from its first, in the order in which they claim servers.
    claim_order: Vec<usize>,
}

impl Racks {
    pub fn new(site: &Site, models: &[Model], seed: u64) -> Self {
        let stream = &mut random::stream(seed, "servers", 0);
        let branches = site.branches.len();
        let mut running_sums = vec![vec![Servers::default()]; branches];
        for server in 0..(site.servers + site.spare_servers) as usize {
            let sums = &mut running_sums[server % branches];
            let (so_far, amplitude) = (sums[sums.len() - 1], uniform(stream, [0.98, 1.02]));
            sums.push(Servers {
                count: so_far.count + 1,
                amplitudes: so_far.amplitudes + amplitude,
                squared_amplitudes: so_far.squared_amplitudes + amplitude * amplitude,
            });
        }
        let mut claim_order: Vec<usize> = (0..models.len()).collect();
        claim_order.sort_by_key(|&at| &models[at].name);
        Self { seed, running_sums, claim_order }
    }

    /// Gives each of the site's models the servers for its `wanted` replicas, as far as they go.
    pub fn place(&self, models: &[Model], wanted: &[u32], placements: &mut [Placement]) {
        let mut used = [0; 3];
        for &at in &self.claim_order {
            let mut free = [0; 3];
            for (branch, sums) in self.running_sums.iter().enumerate() {
                free[branch] = sums.len() - 1 - used[branch];
            }
            let counts = deal(models[at].servers_for(wanted[at]) as usize, free);
            for (branch, sums) in self.running_sums.iter().enumerate() {
                let (first, last) = (sums[used[branch]], sums[used[branch] + counts[branch]]);
                placements[at].branches[branch] = Servers {
                    count: last.count - first.count,
                    amplitudes: last.amplitudes - first.amplitudes,
                    squared_amplitudes: last.squared_amplitudes - first.squared_amplitudes,
                };
                used[branch] += counts[branch];
            }
            let gpus = counts.iter().sum::<usize>() as u32 * GPUS_PER_SERVER;
            placements[at].replicas = gpus / models[at].gpus_per_replica;
        }
    }
}

/// Deals `servers` to the branches in turn, from the first, passing over those that are full.
fn deal(mut servers: usize, free: [usize; 3]) -> [usize; 3] {
    let mut counts = [0; 3];
    loop {
        let open = (0..3).filter(|&branch| counts[branch] < free[branch]).count();
        if servers == 0 || open == 0 {
            return counts;
        }
        let each = (servers / open).max(1);
        for (count, free) in counts.iter_mut().zip(free) {
            let taken = each.min(free - *count).min(servers);
            *count += taken;
            servers -= taken;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dealing_in_rounds_equals_dealing_one_by_one() {
        for code in 0..6 * 6 * 6 * 18 {
            let (free, servers) = ([code % 6, code / 6 % 6, code / 36 % 6], code / 216);
            let mut expected = [0; 3];
            for branch in (0..3).cycle().take(18) {
                if expected[branch] < free[branch] && expected.iter().sum::<usize>() < servers {
                    expected[branch] += 1;
                }
            }
            assert_eq!(deal(servers, free), expected, "{servers} into {free:?}");
        }
    }

    #[test]
    fn ramps_start_from_the_last_target_and_round_half_to_even() {
        let ramps = [
            Ramp { target: 14, start: 10.0, end: 18.0 },
            Ramp { target: 0, start: 20.0, end: 20.0 },
            Ramp { target: 10, start: 30.0, end: 40.0 },
        ];
        let at = |t| replicas_at(10, &ramps, t);
        assert_eq!([0, 10, 11, 13, 18, 19, 20, 33, 99].map(at), [10, 10, 10, 12, 14, 14, 0, 3, 10]);
    }
}
