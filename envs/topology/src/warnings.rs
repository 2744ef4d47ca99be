//! An agent's warnings to a human operator: the alarms of 2021, and the alerts of 2023.

use serde::{Deserialize, Serialize};

use crate::game::Game;
use crate::orders::{Legality, Orders};
use crate::rules::Rules;

/// What may be warned of.
#[derive(Default)]
pub(crate) struct Watch {
    /// The name and the lines of each zone of an alarm.
    pub zones: Vec<(String, Vec<usize>)>,
    /// Without one, alarms are not heard.
    pub attention: Option<Attention>,
    /// The lines of alerts.
    pub alertable: Vec<usize>,
}

/// The budget for alarms, in Grid2Op's precision.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Attention {
    init_budget: f32,
    max_budget: f32,
    budget_per_ts: f32,
    alarm_cost: f32,
}

/// The warnings of one episode. Times are rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Warnings {
    pub alarms: Alarms,
    pub alerts: Alerts,
}

impl Warnings {
    pub fn new(watch: &Watch) -> Self {
        let budget = watch.attention.map_or(0.0, |attention| attention.init_budget);
        let quiet = LineAlert { since_alert: -1, since_attack: -1, ..LineAlert::default() };
        Self {
            alarms: Alarms { budget, ..Alarms::default() },
            alerts: Alerts { lines: vec![quiet; watch.alertable.len()], ..Alerts::default() },
        }
    }

    pub fn fits(&self, watch: &Watch) -> bool {
        self.alerts.lines.len() == watch.alertable.len()
            && self.alerts.pending.iter().all(|attack| attack.place < watch.alertable.len())
            && self.alarms.raised.iter().all(|alarm| alarm.1 < watch.zones.len())
    }

    /// Follows the step that `game` has just made under `orders`.
    pub fn advance(
        &mut self,
        watch: &Watch,
        rules: &Rules,
        orders: &Orders,
        game: &Game,
        is_last: bool,
    ) {
        if let Some(attention) = watch.attention {
            self.alarms.advance(attention, orders, game);
        }
        if !watch.alertable.is_empty() {
            self.alerts.observe(&watch.alertable, rules, orders, game);
            self.alerts.judge(rules, game, is_last);
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Alarms {
    pub budget: f32,
    /// Whether the last step's alarm was beyond the budget.
    pub was_unaffordable: bool,
    /// The time and the zone of each alarm that was heard.
    pub raised: Vec<(usize, usize)>,
    /// The time and the line of each trip before the blackout.
    trips: Vec<(usize, usize)>,
}

impl Alarms {
    fn advance(&mut self, attention: Attention, orders: &Orders, game: &Game) {
        let row = game.state.row;
        if game.state.blackout.is_none() {
            self.trips.extend(game.tripped.iter().map(|&line| (row, line)));
        }
        self.was_unaffordable = false;
        if game.legality != Legality::Legal {
            return;
        }
        if orders.alarms.is_empty() {
            self.budget = attention.max_budget.min(self.budget + attention.budget_per_ts);
        } else if self.budget >= attention.alarm_cost {
            self.budget -= attention.alarm_cost;
            self.raised.extend(orders.alarms.iter().map(|&zone| (row, zone)));
        } else {
            self.was_unaffordable = true;
        }
    }

    /// What the best alarm earns for a blackout, if any earns something. One that does not name a
    /// single zone, with a culprit in it, earns only `vague_share` of that.
    fn best(
        &self,
        (watch, rules, game): (&Watch, &Rules, &Game),
        vague_share: f64,
        is_culprit: impl Fn(usize) -> bool,
    ) -> Option<f64> {
        if game.state.blackout.is_none() || game.tripped.is_empty() {
            return None;
        }
        let earnings = self.raised.chunk_by(|a, b| a.0 == b.0).map(|alarm| {
            let lead = game.state.row as f64 - alarm[0].0 as f64;
            let miss =
                (lead - f64::from(rules.alarm_best_time)) / f64::from(rules.alarm_window_size);
            let is_precise =
                alarm.len() == 1 && watch.zones[alarm[0].1].1.iter().any(|&l| is_culprit(l));
            (1.0 - miss * miss) * if is_precise { 1.0 } else { vague_share }
        });
        earnings.filter(|&earned| earned > 0.0).reduce(f64::max)
    }

    /// What `AlarmReward` gives for a blackout that an alarm foretold.
    pub fn reward(&self, watch: &Watch, rules: &Rules, game: &Game) -> Option<f64> {
        self.best((watch, rules, game), 0.5, |line| game.first_tripped().contains(&line))
    }

    /// From -2 to 1.
    pub fn score(&self, watch: &Watch, rules: &Rules, game: &Game) -> f64 {
        if game.state.blackout.is_none() {
            return 1.0;
        }
        let window = rules.alarm_best_time.saturating_sub(rules.alarm_window_size).max(4) as usize;
        let recent = &self.trips[self.trips.partition_point(|t| t.0 + window < game.state.row)..];
        let is_culprit = |line| match recent {
            [] => game.first_tripped().contains(&line),
            _ => recent.iter().any(|trip| trip.1 == line),
        };
        self.best((watch, rules, game), 2.0 / 3.0, is_culprit).unwrap_or(-2.0)
    }
}

/// What Grid2Op's observation says of one line. A time is -1 before the first.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LineAlert {
    pub since_alert: i32,
    pub duration: u32,
    pub since_attack: i32,
    /// For a recent attack, 1 if it was alerted and -1 if not.
    pub attack_under_alert: i8,
    /// For an attack judged in this step, 1 if the agent was right and -1 if not.
    pub was_right: i8,
    is_attacked: bool,
    /// As in Grid2Op, this lasts until no line at all is attacked.
    was_attacked: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct PendingAttack {
    row: usize,
    place: usize,
    alerted: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Alerts {
    pub lines: Vec<LineAlert>,
    pub total: u32,
    /// What `AlertReward` gives for the attacks judged in the last step.
    pub reward: f64,
    pending: Vec<PendingAttack>,
    /// The steps in which an attack began.
    attacks: u32,
    penalty: f64,
}

impl Alerts {
    const FALSE_ALERT: f64 = -1.0;
    const MISSED_BLACKOUT: f64 = -50.0;

    fn observe(&mut self, alertable: &[usize], rules: &Rules, orders: &Orders, game: &Game) {
        let older = |time: i32| if time < 0 { time } else { time + 1 };
        for (place, (line, id)) in self.lines.iter_mut().zip(alertable).enumerate() {
            let alerted = orders.alerts.contains(&place);
            let is_attacked = game.attacked().iter().any(|attack| attack.0 == *id);
            line.since_alert = if alerted { 0 } else { older(line.since_alert) };
            line.duration = if alerted { line.duration + 1 } else { 0 };
            line.since_attack = older(line.since_attack);
            if is_attacked && !line.was_attacked {
                (line.since_attack, line.attack_under_alert) = (0, if alerted { 1 } else { -1 });
            } else if i64::from(line.since_attack) > rules.alert_time_window.into() {
                line.attack_under_alert = 0;
            }
            if is_attacked && !line.is_attacked {
                self.pending.push(PendingAttack { row: game.state.row, place, alerted });
            }
            line.was_attacked = is_attacked || (line.was_attacked && !game.attacked().is_empty());
            line.is_attacked = is_attacked;
        }
        self.total += orders.alerts.len() as u32;
        self.attacks += u32::from(self.lines.iter().any(|line| line.since_attack == 0));
    }

    fn judge(&mut self, rules: &Rules, game: &Game, is_last: bool) {
        let blackout = game.state.blackout.is_some();
        self.reward = 0.0;
        if is_last && !blackout {
            return;
        }
        self.lines.iter_mut().for_each(|line| line.was_right = 0);
        let is_due = |attack: &PendingAttack| {
            blackout || attack.row + rules.alert_time_window as usize <= game.state.row
        };
        let (mut judged, mut wrong) = (0.0, 0.0);
        for attack in self.pending.iter().filter(|attack| is_due(attack)) {
            let line = &mut self.lines[attack.place];
            if line.was_right == 0 {
                line.was_right = if attack.alerted == blackout { 1 } else { -1 };
                (judged, wrong) = (judged + 1.0, wrong + f64::from(line.was_right < 0));
            }
        }
        if judged > 0.0 {
            let wrong: f64 = wrong / judged;
            self.reward = if blackout { 2.0 - 12.0 * wrong } else { 1.0 - 2.0 * wrong };
            self.penalty +=
                wrong * if blackout { Self::MISSED_BLACKOUT } else { Self::FALSE_ALERT };
        }
        self.pending.retain(|attack| blackout || !is_due(attack));
    }

    /// From -3 for the worst possible penalty to 1 for none.
    pub fn score(&self, blackout: bool) -> f64 {
        let fatal =
            self.pending.chunk_by(|a, b| a.row == b.row).filter(|_| blackout).count() as f64;
        let worst = Self::FALSE_ALERT * (f64::from(self.attacks) - fatal)
            + Self::MISSED_BLACKOUT * fatal.min(1.0);
        if worst == 0.0 { f64::from(!blackout) } else { 1.0 - 4.0 * self.penalty / worst }
    }
}
