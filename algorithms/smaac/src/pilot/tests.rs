//! Substation 0 has lines 0 and 1 and a load; substation 1 has lines 0, 2 and 3 and a generator.
//! Substations 2 and 3, which line 4 joins, and 4 are too small to control.

use super::*;

struct Flight {
    config: SmaacConfig,
    grid: Grid,
    pilot: LowLevelController,
    busbars: [f64; 12],
    rho: [f64; 5],
    line_cooldowns: [f64; 5],
    substation_cooldowns: [f64; 5],
    danger: bool,
}

/// Splits both controlled substations; then priorities that favour substation 0.
const SPLIT_BOTH: [f32; 7] = [1.0, 1.0, 1.0, -1.0, 1.0, 0.9, 0.1];
const STAY: [f32; 5] = [0.1; 5];

impl Flight {
    fn new(rule: Rule) -> Self {
        let lines = vec![[0, 3], [1, 7], [4, 9], [5, 11], [8, 10]];
        Self {
            config: SmaacConfig { rule, ..SmaacConfig::default() },
            grid: Grid::new(vec![0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4], lines, [3, 18]),
            pilot: LowLevelController::default(),
            busbars: [1.0; 12],
            rho: [0.5; 5],
            line_cooldowns: [0.0; 5],
            substation_cooldowns: [0.0; 5],
            danger: false,
        }
    }

    fn open(&mut self, line: usize) {
        self.grid.lines[line].iter().for_each(|&end| self.busbars[end] = -1.0);
    }

    /// Whether a transition started, if a goal was wanted; and the branches that the action sets.
    fn step(&mut self, goal: &[f32]) -> (Option<bool>, Vec<(usize, f64)>) {
        let state = State {
            busbars: &self.busbars,
            rho: &self.rho,
            line_cooldowns: &self.line_cooldowns,
            substation_cooldowns: &self.substation_cooldowns,
            next_maintenance: &[-1.0; 5],
            danger: self.danger,
        };
        let wanted = self.pilot.wants_goal(&self.grid, &state);
        let started = wanted.then(|| self.pilot.adopt(&self.config, &self.grid, &state, goal));
        let mut action = [9.0; 17];
        self.pilot.act(&self.config, &self.grid, &state, &mut action);
        (started, action.into_iter().enumerate().filter(|(_, choice)| *choice != 0.0).collect())
    }

    fn first_substation(&mut self) -> usize {
        let position = self.step(&SPLIT_BOTH).1[0].0;
        self.grid.substation_at[position]
    }
}

#[test]
fn a_plan_takes_a_step_for_each_substation_and_one_to_end() {
    let mut flight = Flight::new(Rule::Fixed);
    flight.danger = true;
    assert_eq!(flight.step(&SPLIT_BOTH), (Some(true), vec![(0, 1.0), (1, 2.0), (2, 2.0)]));
    assert_eq!(flight.step(&STAY), (None, vec![(3, 1.0), (4, 2.0), (5, 1.0), (6, 2.0)]));
    assert_eq!(flight.step(&STAY), (None, vec![]));
    assert_eq!(flight.step(&STAY), (Some(false), vec![]));
    flight.config.store_idle_goals = true;
    assert_eq!(flight.step(&STAY), (Some(true), vec![]));
    flight.danger = false;
    assert_eq!(flight.step(&SPLIT_BOTH), (None, vec![]));
}

#[test]
fn each_rule_has_its_own_first_substation() {
    let first = |rule, rho| Flight { rho, ..Flight::new(rule) }.first_substation();
    assert_eq!(first(Rule::Capa, [0.5, 0.9, 0.8, 0.8, 0.5]), 0, "the highest loading");
    assert_eq!(first(Rule::Capa, [0.9, 0.8, 0.1, 0.8, 0.5]), 0, "then the mean");
    assert_eq!(first(Rule::Capa, [0.5; 5]), 1, "then the size");
    assert_eq!(first(Rule::Desc, [0.5, 0.9, 0.8, 0.8, 0.5]), 1);
    assert_eq!(first(Rule::Fixed, [0.5, 0.5, 0.9, 0.5, 0.5]), 0);
    assert_eq!(first(Rule::Opti, [0.5, 0.5, 0.9, 0.5, 0.5]), 0);
}

#[test]
fn a_cooling_substation_goes_last_or_ends_a_learned_order() {
    let cooling =
        |rule| Flight { substation_cooldowns: [2.0, 0.0, 0.0, 0.0, 0.0], ..Flight::new(rule) };
    assert_eq!(cooling(Rule::Fixed).first_substation(), 1);
    assert_eq!(cooling(Rule::Opti).step(&SPLIT_BOTH), (Some(true), vec![]));
}

#[test]
fn a_goal_that_would_strand_a_load_joins_the_busbars() {
    let mut flight = Flight::new(Rule::Capa);
    flight.busbars[1] = 2.0;
    assert_eq!(flight.step(&[-1.0, 1.0, -1.0, -1.0, -1.0]).1, [(0, 1.0), (1, 1.0), (2, 1.0)]);
}

#[test]
fn lines_close_one_at_a_time_and_never_while_cooling() {
    let mut flight = Flight::new(Rule::Capa);
    [2, 3, 4].into_iter().for_each(|line| flight.open(line));
    flight.danger = true;
    assert_eq!(flight.step(&STAY), (None, vec![(12 + 4, CLOSE)]));
    flight.line_cooldowns = [0.0, 0.0, 5.0, 5.0, 5.0];
    assert_eq!(flight.step(&STAY), (Some(true), vec![]));
    flight.line_cooldowns = [0.0, 0.0, 0.0, 0.0, 5.0];
    assert_eq!(flight.step(&STAY), (Some(true), vec![(3, 1.0), (4, 1.0), (6, 1.0)]));
}
