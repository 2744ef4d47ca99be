//! The figures of a savings report: what each is called, and how it follows from the books.

mod labels;

use rlgrid_core::Better::{Higher, Lower, Neither};
use rlgrid_core::{Better, Caution, Measure, Metric, Period, Pool, Summary};

use crate::ledger::{Bill, Books, Division, FORTNIGHT, Ledger, MONTH, Service};
use crate::settings::Settings;
use crate::splits::Part;
use crate::{DAY, YEAR};

/// A policy that does less than this share of the baseline's work is flagged.
const EQUAL_WORK: f64 = 0.99;
/// In the order of the table's columns: no saving stands without the work that was done for it.
const HEADLINE: [&str; 6] = [
    "savings_vs_idle_off",
    "completion_rate",
    "unserved_core_hours",
    "mean_wait_hours",
    "jobs_lost",
    "cost",
];

pub(crate) fn declare(settings: &Settings, currency: &str) -> Vec<Metric> {
    let mut metrics = Vec::new();
    let mut sheet = Sheet(&mut |name: Name, figure: Figure| {
        let Figure { unit, better, pool, about, .. } = figure;
        let about = if name.subject.is_empty() {
            about.to_owned()
        } else {
            format!("{about} {}", name.subject)
        };
        let metric = Metric::new(name.joined(), better).pool(pool).about(about);
        let metric = metric.unit(unit.replace('€', currency)).label(labels::of(name));
        let metric = with_signals(metric, settings);
        metrics.push(if HEADLINE.contains(&&*metric.name) { metric } else { metric.detail() });
    });
    sheet.ledger(&Ledger::default(), settings);
    sheet.spread(&Books::default());
    sheet.kept_up(&Ledger::default(), Part::Test);
    for metric in &mut metrics {
        metric.caution = match &*metric.name {
            "work_kept_up" => Some(Caution::below(
                EQUAL_WORK,
                "unequal work: it ran under 99% of the core-hours that idle-off did, so its \
                 savings include work not done",
            )),
            "jobs_kept_up" => Some(Caution::below(
                EQUAL_WORK,
                "unequal work: it completed under 99% of the jobs that idle-off did",
            )),
            "seen_in_training" => {
                Some(Caution::above(0.0, "includes weeks that training or validation also uses"))
            }
            _ => None,
        };
    }
    metrics.sort_by_key(|metric| {
        HEADLINE.iter().position(|name| *name == metric.name).unwrap_or(HEADLINE.len())
    });
    metrics
}

/// Declares the signals that add up to a metric, if some do.
fn with_signals(metric: Metric, settings: &Settings) -> Metric {
    match &*metric.name {
        "cost" => metric.sum_of("cost"),
        "energy_mwh" => metric.sum_of("energy_mwh"),
        "idle_off_cost" => metric.sum_of("baseline_off_cost"),
        "always_on_cost" => metric.sum_of("baseline_cost"),
        "saved_vs_idle_off" => metric.sum_of("saved"),
        "unserved_core_hours" => metric.sum_of("unserved_core_hours"),
        "jobs_submitted" => metric.sum_of("submitted"),
        "jobs_completed" => metric.sum_of("completed"),
        "jobs_lost" => metric.sum_of("lost"),
        "jobs_rejected" => metric.sum_of("rejected"),
        "mean_price" => metric.ratio_of("cost", "energy_mwh"),
        "mean_wait_hours" => metric.ratio_of("wait_hours", "launched"),
        "work_vs_idle_off" => metric.ratio_of("used_cores", "baseline_used_cores"),
        // Jobs that are taken over count too, and no signal tells of them.
        "completion_rate" if !settings.carry_over => metric.ratio_of("completed", "submitted"),
        _ => metric,
    }
}

pub(crate) fn summarize(books: &Books, part: Part, settings: &Settings, summary: &mut Summary) {
    let mut sheet = Sheet(&mut |name: Name, figure: Figure| {
        summary.metrics.push((name.joined().into(), figure.measure));
    });
    sheet.ledger(&books.total, settings);
    sheet.spread(books);
    sheet.kept_up(&books.total, part);
    summary.scenario.clone_from(&books.scenario);
    for (kind, division) in [(MONTH, &books.months), (FORTNIGHT, &books.fortnights)] {
        for (label, ledger) in played(division) {
            let mut period = Period::new(kind, label);
            period.seen_in_training = ledger.hours_seen > 0.0;
            let metrics = &mut period.summary.metrics;
            Sheet(&mut |name: Name, figure: Figure| {
                metrics.push((name.joined().into(), figure.measure))
            })
            .ledger(ledger, settings);
            summary.periods.push(period);
        }
    }
}

fn played(division: &Division) -> impl Iterator<Item = (&str, &Ledger)> + Clone {
    let periods = division.periods.iter().map(|period| (period.label.as_str(), &period.ledger));
    periods.filter(|(_, ledger)| ledger.hours > 0.0)
}

/// A metric's name, and the words that end its description.
#[derive(Clone, Copy)]
struct Name {
    parts: [&'static str; 2],
    subject: &'static str,
}

impl Name {
    fn joined(self) -> String {
        self.parts.concat()
    }
}

/// A metric's declaration together with its value, so that the two cannot drift apart.
#[derive(Clone, Copy)]
struct Figure {
    measure: Measure,
    pool: Pool,
    unit: &'static str,
    better: Better,
    about: &'static str,
}

fn amount(value: f64, unit: &'static str, better: Better, about: &'static str) -> Figure {
    Figure { measure: Measure::of(value), pool: Pool::Mean, unit, better, about }
}

fn ratio(
    [above, below]: [f64; 2],
    unit: &'static str,
    better: Better,
    about: &'static str,
) -> Figure {
    Figure { measure: Measure::ratio(above, below), pool: Pool::Ratio, unit, better, about }
}

/// The two baselines: the suffix of a comparison with each, its words, and its bill.
type Rival = (&'static str, &'static str, fn(&Ledger) -> Bill);
const RIVALS: [Rival; 2] = [
    ("_vs_idle_off", "against idle-off", |ledger| ledger.idle_off),
    ("_vs_always_on", "against always-on", |ledger| ledger.always_on),
];

/// Hands every figure to a function.
struct Sheet<'a>(&'a mut dyn FnMut(Name, Figure));

impl Sheet<'_> {
    fn put(&mut self, name: &'static str, figure: Figure) {
        self.0(Name { parts: [name, ""], subject: "" }, figure);
    }

    /// Writes a baseline's figures under a prefix. They are the same for every policy.
    fn of(
        &mut self,
        prefix: &'static str,
        subject: &'static str,
    ) -> impl FnMut(&'static str, Figure) {
        move |name, figure| {
            let better = if prefix.is_empty() { figure.better } else { Neither };
            self.0(Name { parts: [prefix, name], subject }, Figure { better, ..figure });
        }
    }

    fn ledger(&mut self, ledger: &Ledger, settings: &Settings) {
        let Ledger { hours, policy, shadow, .. } = *ledger;
        for (suffix, subject, bill) in RIVALS {
            let mut put = |name, figure| self.0(Name { parts: [name, suffix], subject }, figure);
            let saved = bill(ledger).cost - ledger.bill.cost;
            put(
                "savings",
                ratio([saved, bill(ledger).cost.abs()], "", Higher, "The share of the cost saved"),
            );
            put("saved", amount(saved, "€", Higher, "The cost saved"));
            put(
                "saved_per_year",
                ratio([saved * YEAR as f64, hours], "€", Higher, "The cost saved in 8,760 hours"),
            );
            let lost = if saved > 0.0 { policy.lost } else { f64::NAN };
            put(
                "lost_per_saved",
                ratio([lost, saved], "jobs/€", Lower, "Jobs lost for each unit of money saved"),
            );
        }
        self.put(
            "work_vs_idle_off",
            ratio(
                [policy.core_hours, shadow.core_hours],
                "",
                Higher,
                "Core-hours run, over the baselines'",
            ),
        );
        self.put(
            "completed_vs_idle_off",
            ratio(
                [policy.completed, shadow.completed],
                "",
                Higher,
                "Jobs completed, over the baselines'",
            ),
        );
        self.put(
            "seen_in_training",
            ratio(
                [ledger.hours_seen, hours],
                "",
                Neither,
                "The share of hours that an earlier split also uses",
            ),
        );
        self.put("jobs_submitted", amount(ledger.submitted, "jobs", Neither, "Jobs that arrived"));
        self.put(
            "arrivals_per_hour",
            ratio([ledger.submitted, hours], "jobs/h", Neither, "The mean rate of arrivals"),
        );
        for (prefix, subject, bill, completed) in [
            ("", "", ledger.bill, policy.completed),
            ("idle_off_", "under idle-off", ledger.idle_off, shadow.completed),
            ("always_on_", "under always-on", ledger.always_on, shadow.completed),
        ] {
            let mut put = self.of(prefix, subject);
            put("cost", amount(bill.cost, "€", Lower, "The cost of the energy"));
            put("energy_mwh", amount(bill.mwh, "MWh", Lower, "The energy used"));
            put("mean_price", ratio([bill.cost, bill.mwh], "€/MWh", Lower, "The mean price paid"));
            put(
                "cost_per_1000_jobs",
                ratio([1e3 * bill.cost, completed], "€", Lower, "The cost of 1,000 completed jobs"),
            );
        }
        service(self.of("", ""), &policy, ledger, settings);
        service(self.of("baseline_", "under always-on and idle-off"), &shadow, ledger, settings);
    }

    /// The figures by which unequal work is flagged. Validation lasts only weeks, so that any policy
    /// which defers jobs at all leaves 1% undone at its end. There, a day's work may still be due.
    fn kept_up(&mut self, ledger: &Ledger, part: Part) {
        const MAX_GRACE: f64 = 0.05;
        let Ledger { hours, policy, shadow, .. } = *ledger;
        let grace =
            if part == Part::Validation { (DAY as f64 / hours).min(MAX_GRACE) } else { 0.0 };
        let share =
            |done: f64, due: f64, about| ratio([done, (1.0 - grace) * due], "", Neither, about);
        let about = "`work_vs_idle_off`, with a day's grace on validation episodes";
        self.put("work_kept_up", share(policy.core_hours, shadow.core_hours, about));
        let about = "`completed_vs_idle_off`, with a day's grace on validation episodes";
        self.put("jobs_kept_up", share(policy.completed, shadow.completed, about));
    }

    /// The figures that compare an episode's periods.
    fn spread(&mut self, books: &Books) {
        let mean = |division: &Division, of: &dyn Fn(&Ledger) -> f64| {
            played(division)
                .fold([0.0; 2], |[sum, count], (_, ledger)| [sum + of(ledger), count + 1.0])
        };
        for (suffix, subject, bill) in RIVALS {
            let share = |ledger: &Ledger| match bill(ledger).cost {
                cost if cost > 0.0 => 1.0 - ledger.bill.cost / cost,
                _ => 0.0,
            };
            let figure = ratio(
                mean(&books.months, &share),
                "",
                Higher,
                "The mean of each month's share saved",
            );
            self.0(Name { parts: ["monthly_savings", suffix], subject }, figure);
        }
        let about = "The mean of each fortnight's longest queue";
        let figure =
            |of: fn(&Ledger) -> f64| ratio(mean(&books.fortnights, &of), "jobs", Lower, about);
        self.put("mean_max_queue", figure(|ledger| ledger.policy.max_queue));
        self.of("baseline_", "under always-on and idle-off")(
            "mean_max_queue",
            figure(|l| l.shadow.max_queue),
        );
        let rate = |ledger: &Ledger| ledger.submitted / ledger.hours;
        let [sum, count] = mean(&books.fortnights, &rate);
        let [squares, _] = mean(&books.fortnights, &|ledger| (rate(ledger) - sum / count).powi(2));
        let about = "The standard deviation of that rate over fortnights";
        self.put(
            "arrivals_per_hour_sd",
            amount((squares / count).sqrt(), "jobs/h", Neither, about),
        );
    }
}

fn service(
    mut put: impl FnMut(&'static str, Figure),
    service: &Service,
    ledger: &Ledger,
    settings: &Settings,
) {
    let due = ledger.submitted + service.inherited;
    let unserved = ledger.submitted_core_hours - service.core_hours;
    let node_hours = ledger.hours * f64::from(settings.nodes());
    let core_hours = node_hours * f64::from(settings.cores_per_node());
    let longest =
        amount(service.max_queue, "jobs", Lower, "The longest queue, without the backlog");
    put(
        "completion_rate",
        ratio(
            [service.completed, due],
            "",
            Higher,
            "Jobs completed, over those submitted or taken over",
        ),
    );
    put("unserved_core_hours", amount(unserved, "", Lower, "Core-hours submitted, less those run"));
    put(
        "mean_wait_hours",
        ratio(
            [service.wait_hours, service.launched],
            "h",
            Lower,
            "The mean wait of the jobs that started",
        ),
    );
    put("jobs_completed", amount(service.completed, "jobs", Higher, "Jobs that ran to their end"));
    put("jobs_lost", amount(service.lost, "", Lower, "Jobs that expired or were rejected"));
    put(
        "jobs_rejected",
        amount(service.rejected, "jobs", Lower, "Jobs that found the backlog full"),
    );
    put("jobs_pending", amount(service.pending, "jobs", Lower, "Jobs waiting at the end"));
    put(
        "jobs_overdue",
        amount(service.overdue, "jobs", Lower, "Jobs waiting for over 24 hours at the end"),
    );
    put("max_queue", Figure { pool: Pool::Max, ..longest });
    put(
        "core_occupancy",
        ratio(
            [service.core_hours, core_hours],
            "",
            Neither,
            "The mean share of cores that are busy",
        ),
    );
    put(
        "node_occupancy",
        ratio(
            [service.node_hours, node_hours],
            "",
            Neither,
            "The mean share of nodes that hold a job",
        ),
    );
}
