//! The started jobs: when they really end, and when a scheduler expects them to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Allocation {
    pub end: i64,
    pub expected_end: i64,
    pub cores: u32,
}

/// The cores that are expected back by some time. It is moved rather than counted anew, since a
/// large machine runs thousands of jobs.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Mark {
    time: i64,
    cores: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Running {
    by_end: BinaryHeap<Reverse<Allocation>>,
    /// The cores that are expected back in each second.
    expected: BTreeMap<i64, u32>,
    /// At the next second, and at the last shadow time.
    marks: [Mark; 2],
    pub cores: u32,
}

impl Running {
    pub fn add(&mut self, allocation: Allocation) {
        let Allocation { expected_end, cores, .. } = allocation;
        self.by_end.push(Reverse(allocation));
        *self.expected.entry(expected_end).or_default() += cores;
        self.counts(expected_end).for_each(|count| *count += cores);
    }

    pub fn next_end(&self) -> Option<i64> {
        self.by_end.peek().map(|first| first.0.end)
    }

    /// Removes a job that has ended by `now`, and gives its cores.
    pub fn pop_ended(&mut self, now: i64) -> Option<u32> {
        self.next_end().filter(|&end| end <= now)?;
        let Reverse(Allocation { expected_end, cores, .. }) = self.by_end.pop()?;
        match self.expected.get_mut(&expected_end) {
            Some(expected) if *expected > cores => *expected -= cores,
            _ => drop(self.expected.remove(&expected_end)),
        }
        self.counts(expected_end).for_each(|count| *count -= cores);
        Some(cores)
    }

    /// The totals that include a job with this expected end.
    fn counts(&mut self, expected_end: i64) -> impl Iterator<Item = &mut u32> {
        let marks = self.marks.iter_mut().filter(move |mark| expected_end <= mark.time);
        marks.map(|mark| &mut mark.cores).chain([&mut self.cores])
    }

    /// The first second after `now` by which `needed` cores are expected back, and how many are
    /// then. A job that has overrun its request is expected to end in the next second.
    pub fn shadow(&mut self, now: i64, needed: u32) -> (i64, u32) {
        let [soon, shadow] = &mut self.marks;
        let due = self.expected.range(soon.time + 1..).take_while(|(time, _)| **time <= now + 1);
        *soon =
            Mark { time: now + 1, cores: soon.cores + due.map(|(_, cores)| cores).sum::<u32>() };
        if soon.cores >= needed {
            return (soon.time, soon.cores);
        }
        for (&time, cores) in self.expected.range(shadow.time + 1..) {
            if shadow.cores >= needed {
                break;
            }
            *shadow = Mark { time, cores: shadow.cores + cores };
        }
        for (&time, cores) in self.expected.range(..=shadow.time).rev() {
            shadow.time = time;
            if shadow.cores - cores < needed {
                break;
            }
            shadow.cores -= cores;
        }
        (shadow.time, shadow.cores)
    }
}
