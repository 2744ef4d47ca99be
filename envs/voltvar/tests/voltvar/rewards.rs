//! Both rewards, against sums by hand.

use rlgrid_core::{Choice, Status, TaskConfig};
use serde_json::json;

use crate::common::*;

#[test]
fn the_default_reward_and_the_metrics_price_a_step_as_stated() {
    let mut task = Feeder::new("").start(json!({ "voltage_limits": [1.1, 1.2] }));
    task.step(&[3.0, 1.0, 5.0, 4.0]).unwrap();
    let distance: f64 = signal(&task, "voltage_pu").iter().map(|v| 1.1 - v).sum();
    // The battery gives 50 kW for 6 hours, at an efficiency of 0.9.
    let spent_kwh = 300.0 / 0.9;
    let lost_kwh = 6.0 * scalar(&task, "losses_kw") + spent_kwh - 300.0;
    let terms = [-1000.0 * distance, -lost_kwh / 200.0, -spent_kwh / 200.0, -0.06];
    assert_close(task.terms(), &terms, 1e-6);
    assert_close(&signal(&task, "violation"), &[distance * 21_600.0], 1e-6);

    // Recharging pays the shortfall back, and no more.
    task.step(&[2.0, 1.0, 2.0, 4.0]).unwrap();
    assert_close(&task.terms()[2..], &[spent_kwh / 200.0, 0.0], 1e-6);
    trace(&mut task, "hold", "soc");
    assert_eq!(metric(&mut task, "switches"), 3.0);
}

#[test]
fn powergym_counts_each_bus_once_and_asks_for_the_charge_back_in_its_soc_variant() {
    let unbalanced = Feeder::new("New Load.one bus1=end.1 phases=1 kv=7.2 kw=300");
    for (soc_variant, discharge, soc) in [(false, 6.0, 0.0), (true, 1.0, 20.0)] {
        let mut config = unbalanced.config(json!({ "voltage_limits": [1.1, 1.2] }));
        config.reward = Some(Choice::new("powergym", json!({ "soc_variant": soc_variant })));
        let mut task = start(&config);
        task.step(&[3.0, 1.0, 5.0, 4.0]).unwrap();
        let lack = |bus: &[f64]| 1.1 - bus.iter().copied().fold(f64::MAX, f64::min);
        let voltage: f64 = signal(&task, "voltage_pu").chunks(3).map(lack).sum();
        let losses_kw = scalar(&task, "losses_kw");
        let share = losses_kw / (1000.0 + 300.0 - 120.0 - 50.0 + losses_kw);
        let terms = [voltage, 10.0 * share, 2.0 / 33.0, 1.0 / 33.0, discharge / 33.0 / 4.0, 0.0];
        assert_close(task.terms(), &terms.map(|cost| -cost), 1e-6);
        while task.play("hold").unwrap().status == Status::Running {}
        assert_close(&task.terms()[5..], &[-soc / 33.0 / 6.0], 1e-6);
    }
}

#[test]
fn powergym_takes_the_weights_of_the_system_and_still_counts_losses_in_an_export() {
    let mut config = TaskConfig::new("voltvar-ieee34");
    config.reward = Some(Choice::new("powergym", json!({})));
    let mut task = start(&config);
    task.play("hold").unwrap();
    let share = scalar(&task, "losses_kw") / scalar(&task, "source_kw");
    assert_close(&task.terms()[1..2], &[-share], 1e-12);

    let exporter = Feeder::new("PVSystem.p.pmpp=8000 kva=8000");
    let mut config = exporter.config(json!({}));
    config.reward = Some(Choice::new("powergym", json!({})));
    let mut task = start(&config);
    task.play("hold").unwrap();
    assert!(scalar(&task, "source_kw") < 0.0 && task.terms()[1] < -0.01);
}
