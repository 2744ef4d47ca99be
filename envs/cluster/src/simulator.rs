//! One cluster: its nodes, its waiting and running jobs, and the dispatcher between them.
//!
//! An hour costs time in proportion to the jobs that arrive, wait, start and end in it. It never
//! costs the product of jobs and nodes.

mod bits;
mod nodes;
mod queue;
mod running;

use serde::{Deserialize, Serialize};

use self::nodes::Nodes;
use self::queue::{Attempt, Queue};
use self::running::Running;
use crate::settings::{Order, Settings};

/// Work that holds `cores` on each of `nodes` for `hours`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Job {
    pub hours: u32,
    pub nodes: u32,
    pub cores: u32,
}

impl Job {
    pub fn total_cores(self) -> u64 {
        u64::from(self.nodes) * u64::from(self.cores)
    }

    pub fn core_hours(self) -> u64 {
        u64::from(self.hours) * self.total_cores()
    }
}

/// What happened to jobs in the present hour.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Events {
    pub launched: u32,
    pub completed: u32,
    /// Expired or rejected.
    pub lost: u32,
    pub rejected: u32,
    /// Summed over the launched jobs.
    pub wait_hours: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub nodes: Nodes,
    pub queue: Queue,
    pub running: Running,
    pub events: Events,
    order: Order,
    /// No job so far has wanted fewer nodes or cores, so a pass ends once this would not fit.
    #[serde(default)]
    smallest: Job,
    /// Hours since it was empty.
    pub now: u32,
}

impl Cluster {
    /// A cluster with every node on and no job.
    pub fn new(settings: &Settings) -> Self {
        Self {
            nodes: Nodes::new(settings.nodes(), settings.cores_per_node()),
            queue: Queue::new(settings),
            running: Running::new(settings.nodes()),
            events: Events::default(),
            order: settings.order,
            smallest: Job { hours: 0, nodes: u32::MAX, cores: u32::MAX },
            now: 0,
        }
    }

    /// Moves on an hour: jobs end, waiting jobs age, and `arrivals` join them.
    pub fn begin_hour(&mut self, arrivals: &[Job]) {
        self.now += 1;
        let completed = self.running.end(self.now, |node, cores| self.nodes.release(node, cores));
        let expired = self.queue.age();
        self.refill();
        for job in arrivals {
            self.smallest.nodes = self.smallest.nodes.min(job.nodes);
            self.smallest.cores = self.smallest.cores.min(job.cores);
        }
        let rejected = arrivals.iter().filter(|&&job| !self.queue.submit(job)).count() as u32;
        self.events = Events { completed, lost: expired + rejected, rejected, ..Events::default() };
    }

    /// Starts every queued job that fits on the powered nodes, and if `refill` is set, then also
    /// those that take their slots from the backlog.
    pub fn dispatch(&mut self, refill: bool) {
        self.launch();
        if refill && self.refill() {
            self.launch();
        }
    }

    fn refill(&mut self) -> bool {
        if self.order != Order::Slots {
            self.queue.close_holes();
        }
        self.queue.refill()
    }

    fn launch(&mut self) {
        let Self { nodes, queue, running, events, order, smallest, now } = self;
        if queue.queued.jobs == 0 {
            return;
        }
        nodes.begin_placing();
        queue.offer(|job, age| {
            let end = *now + job.hours;
            if let Some(chosen) = nodes.place(job, end) {
                running.start(end, chosen, job.cores);
                events.launched += 1;
                events.wait_hours += u64::from(age);
                Attempt::Taken
            } else if nodes.is_exhausted()
                || !nodes.may_fit(*smallest)
                || (*order == Order::Strict && nodes.could_hold(job))
            {
                Attempt::Stop
            } else {
                Attempt::Skipped
            }
        });
    }

    /// How many empty nodes the queued jobs need at the least.
    pub fn nodes_for_queue(&self) -> u32 {
        self.nodes_for(self.queue.queued.cores, self.queue.queued.widest())
    }

    /// The same, with the backlog.
    pub fn nodes_for_pending(&self) -> u32 {
        let Queue { queued, backlogged, .. } = &self.queue;
        self.nodes_for(queued.cores + backlogged.cores, self.queue.widest())
    }

    fn nodes_for(&self, cores: u64, widest: u32) -> u32 {
        let packed = cores.div_ceil(self.nodes.cores_per_node().into());
        u32::try_from(packed).unwrap_or(u32::MAX).max(widest)
    }
}
