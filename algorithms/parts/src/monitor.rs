//! What the log says of an iteration's raw observations and of its actions.

use std::sync::LazyLock;

use rlgrid_core::Scalars;

use crate::ActionLayout;

/// Up to this many observation elements, or choices, each get columns of their own.
const MAX_LISTED: usize = 16;

static NAMES: LazyLock<[[String; MAX_LISTED]; 3]> = LazyLock::new(|| {
    ["obs/min", "obs/max", "actions/share"]
        .map(|prefix| std::array::from_fn(|at| format!("{prefix}_{at}")))
});

pub(crate) struct Monitor {
    least: Vec<f32>,
    greatest: Vec<f32>,
    /// How often each discrete choice was taken.
    counts: Vec<u32>,
}

impl Monitor {
    pub fn new(layout: &ActionLayout) -> Self {
        Self {
            least: vec![f32::INFINITY; layout.observed()],
            greatest: vec![f32::NEG_INFINITY; layout.observed()],
            counts: vec![0; layout.branches.last().map_or(0, |last| last.end)],
        }
    }

    #[inline]
    pub fn add(&mut self, layout: &ActionLayout, observations: &[f32], actions: &[f32]) {
        for row in observations.chunks_exact(layout.observed()) {
            for ((least, greatest), &x) in self.least.iter_mut().zip(&mut self.greatest).zip(row) {
                // Unlike `min` and `max`, these are one instruction each.
                *least = if x < *least { x } else { *least };
                *greatest = if x > *greatest { x } else { *greatest };
            }
        }
        for (&choice, branch) in actions.iter().zip(layout.branches.iter().cycle()) {
            self.counts[branch.start + choice as usize] += 1;
        }
    }

    /// Logs all since the last call.
    pub fn log(&mut self, layout: &ActionLayout, log: &mut Scalars) {
        let [least_names, greatest_names, share_names] = &*NAMES;
        let ranges = || self.least.iter().zip(&self.greatest);
        log.set("obs/min", self.least.iter().copied().fold(f32::INFINITY, f32::min).into());
        log.set("obs/max", self.greatest.iter().copied().fold(f32::NEG_INFINITY, f32::max).into());
        log.set(
            "obs/constant",
            ranges().filter(|(least, greatest)| least == greatest).count() as f64,
        );
        for (at, (&least, &greatest)) in
            ranges().enumerate().filter(|_| layout.observed() <= MAX_LISTED)
        {
            log.set(&least_names[at], least.into());
            log.set(&greatest_names[at], greatest.into());
        }
        if !self.counts.is_empty() {
            let total: f64 = self.counts.iter().copied().map(f64::from).sum();
            let tops = layout.branches.iter().filter_map(|b| self.counts[b.clone()].iter().max());
            log.set("actions/top_share", tops.copied().map(f64::from).sum::<f64>() / total);
            let decisions = total / layout.branches.len() as f64;
            let listed = self.counts.iter().filter(|_| self.counts.len() <= MAX_LISTED);
            for (name, &count) in share_names.iter().zip(listed) {
                log.set(name, f64::from(count) / decisions);
            }
        }
        self.least.fill(f32::INFINITY);
        self.greatest.fill(f32::NEG_INFINITY);
        self.counts.fill(0);
    }
}
