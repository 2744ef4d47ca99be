//! The rules of `cluster-jobs`, played second by second and core by core, with no index or shortcut.

#[derive(Clone, Copy)]
pub struct Job {
    pub submit: i64,
    pub run: i64,
    pub request: i64,
    pub cores: i64,
}

/// Its cores draw 15, 5 and 1 watts, and it holds jobs for at most 3 hours.
pub struct Machine {
    pub cores: i64,
    pub usable: i64,
    pub timeout: i64,
    pub boot: i64,
    pub prices: Vec<f64>,
}

#[derive(Default)]
pub struct Schedule {
    pub order: Vec<usize>,
    pub wait_hours: f64,
    pub mwh: f64,
    pub cost: f64,
}

#[derive(Clone, Copy)]
enum Core {
    FreeSince(i64),
    Held { begin: i64, end: i64, expected_end: i64 },
}

impl Machine {
    fn price(&self, hour: i64) -> f64 {
        self.prices[hour as usize % self.prices.len()]
    }

    fn release(&self, job: &Job) -> i64 {
        let level =
            self.prices.iter().map(|price| price.abs()).sum::<f64>() / self.prices.len() as f64;
        let hour = job.submit / 3600;
        let cost = |start: i64| {
            let forecast = |second: i64| self.price(hour + (second / 3600 - hour) % 24);
            let bill: f64 = (start..start + job.request).map(forecast).sum();
            let share = job.cores as f64 / self.cores as f64;
            (share * bill / level + 0.01 * (start - job.submit) as f64) / 3600.0
        };
        let hours = (1..=3).map(|later| 3600 * (hour + later));
        [job.submit].into_iter().chain(hours).min_by(|a, b| cost(*a).total_cmp(&cost(*b))).unwrap()
    }

    pub fn play(&self, jobs: &[Job], rule: &str) -> Schedule {
        let release =
            |job: &Job| if rule.starts_with("price") { self.release(job) } else { job.submit };
        let releases: Vec<i64> = jobs.iter().map(release).collect();
        let score = |&at: &usize| {
            let Job { submit, request, cores, .. } = jobs[at];
            let age = (submit - jobs[0].submit).max(1) as f64;
            match rule {
                "sjf" | "price-aware-sjf" => request as f64,
                "f1" => (request as f64).log10() * cores as f64 + 870.0 * age.log10(),
                _ => 0.0,
            }
        };
        let mut left: Vec<usize> = (0..jobs.len()).collect();
        left.sort_by(|a, b| score(a).total_cmp(&score(b)));
        let mut cores = vec![Core::FreeSince(jobs[0].submit); self.cores as usize];
        let mut schedule = Schedule::default();
        for now in jobs[0].submit.. {
            let mut has_event = releases.contains(&now) || jobs.iter().any(|job| job.submit == now);
            for core in &mut cores {
                if matches!(*core, Core::Held { end, .. } if end == now) {
                    (*core, has_event) = (Core::FreeSince(now), true);
                }
            }
            if has_event {
                let queue = left.iter().copied().filter(|&at| releases[at] <= now).collect();
                for (at, begin) in self.pass(jobs, queue, &mut cores, now, rule != "fcfs") {
                    left.retain(|&other| other != at);
                    schedule.order.push(at);
                    schedule.wait_hours +=
                        (begin - jobs[at].submit) as f64 / 3600.0 / jobs.len() as f64;
                }
            }
            if left.is_empty() && cores.iter().all(|core| matches!(core, Core::FreeSince(_))) {
                break;
            }
            let watts = cores.iter().map(|core| match *core {
                Core::Held { begin, .. } if begin <= now => 15.0,
                Core::FreeSince(since) if now >= since + self.timeout => 1.0,
                _ => 5.0,
            });
            let mwh = watts.sum::<f64>() / 3.6e9;
            schedule.mwh += mwh;
            schedule.cost += mwh * self.price(now / 3600);
        }
        schedule
    }

    /// The jobs that start, each with its beginning.
    fn pass(
        &self,
        jobs: &[Job],
        queue: Vec<usize>,
        cores: &mut [Core],
        now: i64,
        backfills: bool,
    ) -> Vec<(usize, i64)> {
        let (mut started, mut reservation) = (Vec::new(), None::<(i64, i64)>);
        for at in queue {
            let job = jobs[at];
            let free_at = |time: i64| {
                let is_held = |core: &&Core| matches!(core, Core::Held { expected_end, .. } if (now + 1).max(*expected_end) > time);
                self.usable - cores.iter().filter(is_held).count() as i64
            };
            if job.cores > free_at(now) {
                if !backfills {
                    break;
                }
                reservation.get_or_insert_with(|| {
                    let shadow = (now + 1..).find(|&time| free_at(time) >= job.cores).unwrap();
                    (shadow, free_at(shadow) - job.cores)
                });
                continue;
            }
            cores.sort_by_key(|core| if let Core::FreeSince(since) = core { -since } else { 1 });
            let taken = &mut cores[..job.cores as usize];
            let is_off =
                |core: &Core| matches!(core, Core::FreeSince(since) if now > since + self.timeout);
            let begin = now + if taken.iter().any(is_off) { self.boot } else { 0 };
            match &mut reservation {
                Some((shadow, _)) if begin + job.request <= *shadow => {}
                Some((_, extra)) if job.cores <= *extra => *extra -= job.cores,
                Some(_) => continue,
                None => {}
            }
            taken.fill(Core::Held {
                begin,
                end: begin + job.run,
                expected_end: begin + job.request,
            });
            started.push((at, begin));
        }
        started
    }
}
