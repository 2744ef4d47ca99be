//! The power states of the cores that run no job.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::settings::Settings;

/// Groups of cores, each with the time at which it leaves its state, the earliest first.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Groups {
    groups: VecDeque<(i64, u32)>,
    cores: u32,
}

impl Groups {
    fn push(&mut self, until: i64, cores: u32) {
        self.groups.push_back((until, cores));
        self.cores += cores;
    }

    fn next_change(&self) -> i64 {
        self.groups.front().map_or(i64::MAX, |group| group.0)
    }

    /// Removes the groups whose time has come, and counts their cores.
    fn expire(&mut self, now: i64) -> u32 {
        let before = self.cores;
        while let Some((_, cores)) = self.groups.pop_front_if(|group| group.0 <= now) {
            self.cores -= cores;
        }
        before - self.cores
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Standby {
    idle: Groups,
    booting: Groups,
    off: u32,
}

impl Standby {
    /// So many cores, all off.
    pub fn new(off: u32) -> Self {
        Self { idle: Groups::default(), booting: Groups::default(), off }
    }

    pub fn idle_cores(&self) -> u32 {
        self.idle.cores
    }

    pub fn release(&mut self, cores: u32, now: i64, settings: &Settings) {
        self.idle.push(now + i64::from(settings.idle_timeout_seconds), cores);
    }

    /// Takes the most recently idle cores and then cores that are off, and says when all are ready.
    pub fn take(&mut self, cores: u32, now: i64, settings: &Settings) -> i64 {
        let mut missing = cores;
        while missing > 0
            && let Some((until, idle)) = self.idle.groups.pop_back()
        {
            self.idle.cores -= idle;
            if idle > missing {
                self.idle.push(until, idle - missing);
            }
            missing = missing.saturating_sub(idle);
        }
        self.off -= missing;
        let ready = now + if missing > 0 { settings.boot_seconds.into() } else { 0 };
        if ready > now {
            self.booting.push(ready, cores);
        }
        ready
    }

    /// The watts that the cores draw from `now` on, and the time at which that changes.
    pub fn draw(&mut self, now: i64, settings: &Settings) -> (f64, i64) {
        self.off += self.idle.expire(now);
        self.booting.expire(now);
        let watts = f64::from(self.idle.cores + self.booting.cores) * settings.core_idle_watts
            + f64::from(self.off) * settings.core_off_watts;
        (watts, self.idle.next_change().min(self.booting.next_change()))
    }
}
