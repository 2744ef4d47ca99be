//! The nodes: which are on, and where a job fits.

use serde::{Deserialize, Serialize};

use super::Job;
use super::bits::{self, WORD};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Nodes {
    cores_per_node: u32,
    free: Vec<u32>,
    /// The hour in which each node's last job ends.
    booked_until: Vec<u32>,
    groups: Vec<Group>,
    pub on: u32,
    pub used: u32,
    pub busy_cores: u64,
    #[serde(skip)]
    search: Search,
}

/// 64 nodes, a bit each.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Group {
    on: u64,
    off: u64,
    used: u64,
    full: u64,
}

/// What one pass of the dispatcher has learned. Free cores only dwindle during a pass, so nothing
/// that was ruled out is looked at again.
#[derive(Clone, Debug, Default)]
struct Search {
    /// By cores wanted: no node before this one has them.
    first: Vec<u32>,
    /// By cores wanted: at most this many nodes have them.
    most: Vec<u32>,
    /// By group: no node has more free cores than this.
    roomiest: Vec<u32>,
    chosen: Vec<u32>,
}

impl Nodes {
    pub fn new(count: u32, cores_per_node: u32) -> Self {
        let starts = (0..count).step_by(WORD);
        let all_on = |start| Group { on: bits::lowest(!0, count - start), ..Group::default() };
        let mut nodes = Self {
            cores_per_node,
            free: vec![cores_per_node; count as usize],
            booked_until: vec![0; count as usize],
            groups: starts.map(all_on).collect(),
            on: count,
            used: 0,
            busy_cores: 0,
            search: Search { chosen: Vec::with_capacity(count as usize), ..Search::default() },
        };
        nodes.begin_placing();
        nodes
    }

    pub fn cores_per_node(&self) -> u32 {
        self.cores_per_node
    }

    pub fn idle(&self) -> u32 {
        self.on - self.used
    }

    /// Turns on up to `count` nodes, lowest first.
    pub fn turn_on(&mut self, count: u32) {
        self.on += self.switch(count, |group| group.off);
    }

    /// Turns off up to `count` idle nodes, lowest first.
    pub fn turn_off(&mut self, count: u32) {
        self.on -= self.switch(count, |group| group.on & !group.used);
    }

    fn switch(&mut self, count: u32, eligible: impl Fn(&Group) -> u64) -> u32 {
        let mut left = count;
        for group in &mut self.groups {
            let switched = bits::lowest(eligible(group), left);
            group.on ^= switched;
            group.off ^= switched;
            left -= switched.count_ones();
        }
        count - left
    }

    /// For each node: -1 if it is off, or else the hours until it is idle.
    pub fn booked(&self, now: u32) -> impl Iterator<Item = f64> {
        self.booked_until.iter().enumerate().map(move |(node, until)| {
            let (group, bit) = bits::locate(node);
            if self.groups[group].on & bit == 0 { -1.0 } else { until.saturating_sub(now).into() }
        })
    }

    /// Starts a pass of [`place`](Self::place) calls, between which nothing else may change.
    pub fn begin_placing(&mut self) {
        let Search { first, most, roomiest, .. } = &mut self.search;
        let sizes = self.cores_per_node as usize + 1;
        for (known, len, value) in [
            (first, sizes, 0),
            (most, sizes, self.on),
            (roomiest, self.groups.len(), self.cores_per_node),
        ] {
            known.clear();
            known.resize(len, value);
        }
    }

    /// Books a job until the hour `end` on the lowest powered nodes with room, and lists them.
    #[inline]
    pub fn place(&mut self, job: Job, end: u32) -> Option<&[u32]> {
        if !self.may_fit(job) || !self.choose(job) {
            return None;
        }
        for &node in &self.search.chosen {
            let node = node as usize;
            let (group, bit) = bits::locate(node);
            let group = &mut self.groups[group];
            self.used += u32::from(group.used & bit == 0);
            group.used |= bit;
            self.free[node] -= job.cores;
            group.full |= if self.free[node] == 0 { bit } else { 0 };
            self.booked_until[node] = self.booked_until[node].max(end);
        }
        self.busy_cores += job.total_cores();
        Some(&self.search.chosen)
    }

    /// False if this pass has ruled the job out.
    #[inline]
    pub fn may_fit(&self, job: Job) -> bool {
        self.search.most.get(job.cores as usize).is_some_and(|&most| most >= job.nodes)
    }

    fn choose(&mut self, job: Job) -> bool {
        let Search { first, most, roomiest, chosen } = &mut self.search;
        let size = job.cores as usize;
        let (first_group, first_bit) = bits::locate(first[size] as usize);
        chosen.clear();
        for (at, group) in self.groups.iter().enumerate().skip(first_group) {
            if roomiest[at] < job.cores {
                continue;
            }
            let passed = if at == first_group { first_bit - 1 } else { 0 };
            let found_before = chosen.len();
            let open = bits::members(at, group.on & !group.full & !passed);
            for node in open.filter(|&node| self.free[node] >= job.cores) {
                chosen.push(node as u32);
                if chosen.len() == job.nodes as usize {
                    first[size] = chosen[0];
                    return true;
                }
            }
            if chosen.len() == found_before {
                roomiest[at] = job.cores - 1;
            }
        }
        most[size..].iter_mut().for_each(|most| *most = (*most).min(chosen.len() as u32));
        false
    }

    /// Whether every powered core is busy.
    pub fn is_exhausted(&self) -> bool {
        self.busy_cores == u64::from(self.on) * u64::from(self.cores_per_node)
    }

    /// Whether a job would fit with every node on and idle.
    pub fn could_hold(&self, job: Job) -> bool {
        job.nodes as usize <= self.free.len() && job.cores <= self.cores_per_node
    }

    pub fn release(&mut self, node: u32, cores: u32) {
        let (group, bit) = bits::locate(node as usize);
        let (group, free) = (&mut self.groups[group], &mut self.free[node as usize]);
        *free += cores;
        group.full &= !bit;
        self.busy_cores -= u64::from(cores);
        if *free == self.cores_per_node {
            group.used &= !bit;
            self.used -= 1;
        }
    }
}
