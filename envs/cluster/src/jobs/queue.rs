//! The waiting jobs, indexed so that backfilling need not look at those that cannot start.

use serde::{Deserialize, Serialize};

use super::workload::Job;

/// How many consecutive places a leaf of the tree holds.
const BLOCK: usize = u64::BITS as usize;

/// All that decides whether a job may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Shape {
    pub cores: u32,
    pub request: u32,
}

impl Shape {
    fn fits_in(self, other: Self) -> bool {
        self.cores <= other.cores && self.request <= other.request
    }
}

/// The jobs that may start: those that fit in any of these shapes.
pub(super) type Room = [Shape; 3];

/// Every job of an episode has a fixed place in the order of a pass. A binary tree over the places
/// keeps, at each node, the Pareto front of the shapes that wait below it, so a search enters only
/// the branches that hold a job for which there is room.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Queue {
    /// The job in each place, and its shape.
    jobs: Vec<(u32, Shape)>,
    /// The place of each job.
    places: Vec<u32>,
    /// A bit for each place whose job is waiting.
    waiting: Vec<u64>,
    /// Each by rising cores and falling request. The root is node 1, and the leaves are the last half.
    fronts: Vec<Vec<Shape>>,
}

impl Queue {
    /// An empty queue that will sort these jobs by `priority`, the least and then the oldest first.
    pub fn new(jobs: &[Job], priority: impl Fn(&Job) -> f64) -> Self {
        let mut order: Vec<(f64, u32)> = jobs.iter().map(priority).zip(0..).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut places = vec![0; jobs.len()];
        order.iter().zip(0..).for_each(|(&(_, job), place)| places[job as usize] = place);
        let blocks = jobs.len().div_ceil(BLOCK).next_power_of_two();
        Self {
            jobs: order.into_iter().map(|(_, job)| (job, jobs[job as usize].shape())).collect(),
            places,
            waiting: vec![0; blocks],
            fronts: vec![Vec::new(); 2 * blocks],
        }
    }

    pub fn insert(&mut self, job: usize) {
        let place = self.places[job] as usize;
        let shape = self.jobs[place].1;
        self.waiting[place / BLOCK] |= 1 << (place % BLOCK);
        let mut node = self.waiting.len() + place / BLOCK;
        while node > 0 && !holds_one_within(&self.fronts[node], shape) {
            let front = &mut self.fronts[node];
            front.retain(|other| !shape.fits_in(*other));
            front.insert(front.partition_point(|other| *other < shape), shape);
            node /= 2;
        }
    }

    pub fn remove(&mut self, job: usize) {
        let place = self.places[job] as usize;
        let shape = self.jobs[place].1;
        self.waiting[place / BLOCK] &= !(1 << (place % BLOCK));
        let is_on = |front: &[Shape]| front.binary_search(&shape).is_ok();
        let mut node = self.waiting.len() + place / BLOCK;
        while node > 0 && is_on(&self.fronts[node]) {
            self.rebuild(node);
            // Another job of the same shape stands in for it.
            node = if is_on(&self.fronts[node]) { 0 } else { node / 2 };
        }
    }

    fn rebuild(&mut self, node: usize) {
        let mut front = std::mem::take(&mut self.fronts[node]);
        front.clear();
        match node.checked_sub(self.waiting.len()) {
            Some(block) => front.extend(self.waiting_in(block).map(|(_, shape)| shape)),
            None => front.extend(self.fronts[2 * node..][..2].iter().flatten()),
        }
        front.sort_unstable();
        front.dedup_by(|later, kept| later.request >= kept.request);
        self.fronts[node] = front;
    }

    fn waiting_in(&self, block: usize) -> impl Iterator<Item = (u32, Shape)> {
        let nonzero = |bits: u64| (bits != 0).then_some(bits);
        std::iter::successors(nonzero(self.waiting[block]), move |bits| nonzero(bits & (bits - 1)))
            .map(move |bits| self.jobs[block * BLOCK + bits.trailing_zeros() as usize])
    }

    pub fn has_any_for(&self, room: &Room) -> bool {
        self.has_below(1, room)
    }

    fn has_below(&self, node: usize, room: &Room) -> bool {
        room.iter().any(|&shape| holds_one_within(&self.fronts[node], shape))
    }

    /// The first job for which there is room.
    pub fn first(&self, room: &Room) -> Option<usize> {
        let mut first = None;
        self.visit(1, room, &mut |job| first.replace(job).is_some());
        first
    }

    /// Shows `see` every job for which there is room.
    pub fn for_each(&self, room: &Room, mut see: impl FnMut(usize)) {
        self.visit(1, room, &mut |job| {
            see(job);
            true
        });
    }

    /// Replaces `found` with the first `count` jobs for which there is room.
    pub fn list(&self, room: &Room, count: usize, found: &mut Vec<usize>) {
        found.clear();
        self.visit(1, room, &mut |job| {
            found.push(job);
            found.len() < count
        });
    }

    /// Shows `wants_more` the jobs below a node in order, and says whether it still does.
    fn visit(&self, node: usize, room: &Room, wants_more: &mut impl FnMut(usize) -> bool) -> bool {
        if !self.has_below(node, room) {
            return true;
        }
        let Some(block) = node.checked_sub(self.waiting.len()) else {
            return self.visit(2 * node, room, wants_more)
                && self.visit(2 * node + 1, room, wants_more);
        };
        self.waiting_in(block)
            .filter(|(_, shape)| room.iter().any(|&room| shape.fits_in(room)))
            .all(|(job, _)| wants_more(job as usize))
    }
}

fn holds_one_within(front: &[Shape], bound: Shape) -> bool {
    let narrow_enough = &front[..front.partition_point(|shape| shape.cores <= bound.cores)];
    narrow_enough.last().is_some_and(|shortest| shortest.request <= bound.request)
}
