//! Running jobs, filed by the hour in which they end.

use serde::{Deserialize, Serialize};

/// A booking that is longer than this is passed over once for each turn of the wheel.
const WHEEL_HOURS: u32 = 256;
const NONE: u32 = u32::MAX;

/// A timing wheel whose lists are linked through one pool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Running {
    pub jobs: u32,
    wheel: Vec<u32>,
    pool: Vec<Booking>,
    spare: u32,
}

/// A job's cores on one node.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Booking {
    end: u32,
    node: u32,
    cores: u32,
    /// Set in one booking of each job, so that jobs can be counted.
    leads: bool,
    next: u32,
}

impl Running {
    pub fn new(nodes: u32) -> Self {
        let pool = Vec::with_capacity(8 * nodes as usize);
        Self { jobs: 0, wheel: vec![NONE; WHEEL_HOURS as usize], pool, spare: NONE }
    }

    pub fn start(&mut self, end: u32, nodes: &[u32], cores: u32) {
        self.jobs += 1;
        let head = &mut self.wheel[(end % WHEEL_HOURS) as usize];
        for (nth, &node) in nodes.iter().enumerate() {
            let booking = Booking { end, node, cores, leads: nth == 0, next: *head };
            if let Some(spare) = self.pool.get_mut(self.spare as usize) {
                *head = std::mem::replace(&mut self.spare, spare.next);
                *spare = booking;
            } else {
                *head = self.pool.len() as u32;
                self.pool.push(booking);
            }
        }
    }

    /// Ends the jobs that are due, hands their nodes and cores to `release`, and counts them.
    pub fn end(&mut self, now: u32, mut release: impl FnMut(u32, u32)) -> u32 {
        let head = &mut self.wheel[(now % WHEEL_HOURS) as usize];
        let mut at = std::mem::replace(head, NONE);
        let mut ended = 0;
        while let Some(booking) = self.pool.get_mut(at as usize) {
            let list = if booking.end == now {
                release(booking.node, booking.cores);
                ended += u32::from(booking.leads);
                &mut self.spare
            } else {
                &mut *head
            };
            at = std::mem::replace(&mut booking.next, std::mem::replace(list, at));
        }
        self.jobs -= ended;
        ended
    }
}
