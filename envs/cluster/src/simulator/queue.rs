//! Waiting jobs: the queue's slots, and the backlog behind them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Job;
use super::bits::{self, WORD};
use crate::settings::Settings;

/// Jobs enter the slots in order of arrival, so none in the backlog is older than one in a slot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Queue {
    /// As long as the most that were ever taken.
    slots: Vec<Waiting>,
    taken: Vec<u64>,
    /// No word of `taken` before this one has a hole.
    first_open: usize,
    backlog: VecDeque<Waiting>,
    /// How many jobs wait from each hour, from the oldest job's to the present one.
    by_arrival: VecDeque<u32>,
    pub queued: Totals,
    pub backlogged: Totals,
    now: u32,
    slot_count: u32,
    backlog_cap: u32,
    max_age: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Waiting {
    job: Job,
    arrived: u32,
}

/// What came of offering a queued job.
pub(super) enum Attempt {
    Taken,
    Skipped,
    /// Skipped, along with all after it.
    Stop,
}

/// Sums over a set of jobs, kept up as jobs come and go.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub jobs: u32,
    pub hours: u64,
    pub cores: u64,
    pub core_hours: u128,
    /// How many jobs want each number of nodes. It never ends in a zero.
    by_width: Vec<u32>,
}

impl Totals {
    fn add(&mut self, job: Job) {
        self.jobs += 1;
        self.hours += u64::from(job.hours);
        self.cores += job.total_cores();
        self.core_hours += u128::from(job.core_hours());
        if self.widest() < job.nodes {
            self.by_width.resize(job.nodes as usize, 0);
        }
        self.by_width[job.nodes as usize - 1] += 1;
    }

    fn remove(&mut self, job: Job) {
        self.jobs -= 1;
        self.hours -= u64::from(job.hours);
        self.cores -= job.total_cores();
        self.core_hours -= u128::from(job.core_hours());
        self.by_width[job.nodes as usize - 1] -= 1;
        while self.by_width.pop_if(|count| *count == 0).is_some() {}
    }

    pub fn widest(&self) -> u32 {
        self.by_width.len() as u32
    }
}

impl Queue {
    pub fn new(settings: &Settings) -> Self {
        let slots = settings.queue_slots as usize;
        Self {
            slots: Vec::with_capacity(slots),
            taken: vec![0; slots.div_ceil(WORD)],
            first_open: 0,
            backlog: VecDeque::new(),
            by_arrival: VecDeque::with_capacity(settings.max_age.min(1000) as usize + 2),
            queued: Totals::default(),
            backlogged: Totals::default(),
            now: 0,
            slot_count: settings.queue_slots,
            backlog_cap: settings.backlog_cap,
            max_age: settings.max_age,
        }
    }

    /// How many jobs wait, in the slots and the backlog.
    pub fn pending(&self) -> u32 {
        self.queued.jobs + self.backlogged.jobs
    }

    pub fn widest(&self) -> u32 {
        self.queued.widest().max(self.backlogged.widest())
    }

    /// The greatest age in the slots, or 0.
    pub fn oldest_age(&self) -> u32 {
        if self.queued.jobs == 0 { 0 } else { self.by_arrival.len() as u32 - 1 }
    }

    /// How many waiting jobs are older than `age`.
    pub fn older_than(&self, age: usize) -> u32 {
        self.by_arrival.iter().rev().skip(age + 1).sum()
    }

    /// The slot, job and age of everything in the slots.
    pub fn contents(&self) -> impl Iterator<Item = (usize, Job, u32)> {
        let taken = self.taken.iter().enumerate().flat_map(|(word, &set)| bits::members(word, set));
        taken.map(|slot| (slot, self.slots[slot].job, self.now - self.slots[slot].arrived))
    }

    /// Moves on an hour, and counts the jobs that expire.
    pub(super) fn age(&mut self) -> u32 {
        self.now += 1;
        self.by_arrival.push_back(0);
        self.forget_empty_hours();
        if self.by_arrival.len() <= self.max_age as usize + 1 {
            return 0;
        }
        let (expired, max_age, now) = (self.by_arrival[0], self.max_age, self.now);
        while let Some(old) = self.backlog.pop_front_if(|waiting| now - waiting.arrived > max_age) {
            self.backlogged.remove(old.job);
            self.by_arrival[0] -= 1;
        }
        self.offer(|_, age| if age > max_age { Attempt::Taken } else { Attempt::Skipped });
        expired
    }

    /// Says whether there was room for a new job.
    pub(super) fn submit(&mut self, job: Job) -> bool {
        let waiting = Waiting { job, arrived: self.now };
        if self.queued.jobs < self.slot_count {
            self.seat(waiting);
        } else if self.backlogged.jobs < self.backlog_cap {
            self.backlog.push_back(waiting);
            self.backlogged.add(job);
        } else {
            return false;
        }
        if let Some(this_hour) = self.by_arrival.back_mut() {
            *this_hour += 1;
        }
        true
    }

    /// Fills empty slots from the backlog, and says whether any job moved.
    pub(super) fn refill(&mut self) -> bool {
        let before = self.queued.jobs;
        while self.queued.jobs < self.slot_count
            && let Some(waiting) = self.backlog.pop_front()
        {
            self.backlogged.remove(waiting.job);
            self.seat(waiting);
        }
        self.queued.jobs > before
    }

    /// Puts a job in the lowest empty slot, of which there must be one.
    fn seat(&mut self, waiting: Waiting) {
        while self.taken[self.first_open] == !0 {
            self.first_open += 1;
        }
        let word = &mut self.taken[self.first_open];
        let slot = self.first_open * WORD + word.trailing_ones() as usize;
        *word |= bits::locate(slot).1;
        match self.slots.get_mut(slot) {
            Some(old) => *old = waiting,
            None => self.slots.push(waiting),
        }
        self.queued.add(waiting.job);
    }

    /// Moves the jobs up to the lowest slots, in their order.
    pub(super) fn close_holes(&mut self) {
        let (mut next, mut left) = (0, self.queued.jobs);
        for (word, set) in self.taken.iter_mut().enumerate() {
            for slot in bits::members(word, *set) {
                self.slots[next] = self.slots[slot];
                next += 1;
            }
            *set = bits::lowest(!0, left);
            left -= set.count_ones();
        }
        self.first_open = 0;
    }

    /// Offers each job and its age to `attempt`, in order of slot, and removes those that it takes.
    pub(super) fn offer(&mut self, mut attempt: impl FnMut(Job, u32) -> Attempt) {
        let hours = self.by_arrival.len();
        'slots: for word in 0..self.slots.len().div_ceil(WORD) {
            for slot in bits::members(word, self.taken[word]) {
                let Waiting { job, arrived } = self.slots[slot];
                let age = self.now - arrived;
                match attempt(job, age) {
                    Attempt::Skipped => {}
                    Attempt::Stop => break 'slots,
                    Attempt::Taken => {
                        self.taken[word] &= !bits::locate(slot).1;
                        self.first_open = self.first_open.min(word);
                        self.queued.remove(job);
                        self.by_arrival[hours - 1 - age as usize] -= 1;
                    }
                }
            }
        }
        self.forget_empty_hours();
    }

    fn forget_empty_hours(&mut self) {
        while self.by_arrival.len() > 1 && self.by_arrival[0] == 0 {
            self.by_arrival.pop_front();
        }
    }
}
