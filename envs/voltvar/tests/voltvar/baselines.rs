//! The baselines, against what defines each.

use rlgrid_core::{Episode, Split, TaskConfig};
use serde_json::json;

use crate::common::*;

#[test]
fn local_rests_on_the_volt_var_curve_with_the_feeders_own_controls() {
    let control = "New CapControl.c capacitor=c element=Line.l type=time on=12 off=20
                   RegControl.reg.vreg=114\nStorage.s.kw=100";
    let mut task = Feeder::new(control).start(json!({ "actions": "continuous" }));
    for bank_steps in [0.0, 3.0, 3.0, 0.0] {
        task.play("local").unwrap();
        let (voltages, share) = (signal(&task, "voltage_pu"), scalar(&task, "inverter_setpoint"));
        assert!((120.0 * voltages[0] - 114.0).abs() <= 1.0 && share > 0.2);
        assert_close(&[share], &[((0.98 - voltages[3]) / 0.06).min(1.0)], 2e-3);
        assert_eq!(["capacitors", "battery_kw"].map(|s| scalar(&task, s)), [bank_steps, 0.0]);
    }
}

#[test]
fn no_action_next_to_that_of_search_earns_more() {
    let config =
        TaskConfig::with("voltvar-ieee13", json!({ "step_seconds": 7200, "tolerance_pu": 1e-9 }));
    let (mut task, mut copy) = (start(&config), start(&config));
    let sizes = task.spec().env.actions.branches().to_vec();
    let mut action = vec![0.0; sizes.len()];
    for _ in 0..12 {
        let saved = task.save().unwrap().unwrap();
        task.suggest("search", &mut action).unwrap();
        let reward = task.play("search").unwrap().reward;
        for (branch, change) in (0..sizes.len()).flat_map(|k| [-1.0, 0.0, 1.0].map(|c| (k, c))) {
            let mut other = action.clone();
            other[branch] = (other[branch] + change).clamp(0.0, sizes[branch] as f64 - 1.0);
            copy.restore(&saved).unwrap();
            let gain = copy.step(&other).unwrap().reward - reward;
            assert!(if change == 0.0 { gain == 0.0 } else { gain < 2e-5 }, "{other:?}: {gain}");
        }
    }
}

/// The means and their standard errors are those of 40 other days in OpenDSS.
#[test]
fn the_baselines_earn_what_they_do_in_opendss() {
    const DAYS: u64 = 10;
    for (system, baseline, mean, error) in [
        ("ieee13", "local", -4.6, 0.5),
        ("ieee13", "search", -2.9, 0.2),
        ("ieee34", "hold", -34.8, 3.0),
        ("ieee34", "local", -6.1, 0.2),
        ("ieee123", "hold", -8.9, 0.7),
        ("ieee123", "local", -4.8, 0.2),
    ] {
        let mut task = start(&TaskConfig::new(&format!("voltvar-{system}")));
        let day = |index| {
            task.reset(Episode::held_out(Split::Validation, index)).unwrap();
            trace(&mut task, baseline, "switches");
            metric(&mut task, "return") / DAYS as f64
        };
        let spread = error * (1.0 + 40.0 / DAYS as f64).sqrt();
        assert_close(&[(0..DAYS).map(day).sum()], &[mean], 2.5 * spread);
    }
}
