//! The control problems against Gymnasium 1.4.0's trajectories, and the probes' known answers.

use rlgrid_classic as _;
use rlgrid_core::*;
use serde_json::{Value, json};

fn task(env: &str, settings: Value) -> Result<Task> {
    let blueprint = Registry::linked()?.blueprint(&TaskConfig::with(env, settings))?;
    let mut task = blueprint.with_all_signals().task()?;
    task.reset(Episode::held_out(Split::Test, 0))?;
    Ok(task)
}

fn numbers(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap_or_else(|_| vec![value.as_f64().unwrap()])
}

#[track_caller]
fn assert_close(got: &[f64], want: &Value, tolerance: f64, place: &str) {
    let want = numbers(want);
    let close = got.iter().zip(&want).all(|(g, w)| (g - w).abs() <= tolerance * w.abs().max(1.0));
    assert!(close && got.len() == want.len(), "{place}: {got:?} is not {want:?}");
}

#[test]
fn trajectories_match_gymnasium() -> Result<()> {
    let all: Value = serde_json::from_str(include_str!("data/classic_control.json")).unwrap();
    for (env, id) in [
        ("cartpole", "CartPole-v1"),
        ("acrobot", "Acrobot-v1"),
        ("mountain-car", "MountainCar-v0"),
        ("pendulum", "Pendulum-v1"),
    ] {
        for want in all[id].as_array().unwrap() {
            let mut task = task(env, json!({ "start": want["initial_state"] }))?;
            let state = task.spec().env.schema.find("state")?.0;
            for (t, action) in want["actions"].as_array().unwrap().iter().enumerate() {
                let place = format!("{env} {} step {t}", want["name"]);
                let outcome = task.step(&numbers(action))?;
                let percept = task.percept();
                let seen: Vec<f64> = percept.observation.iter().map(|&x| x.into()).collect();
                assert_close(&percept.signals[state], &want["states"][t], 1e-9, &place);
                assert_close(&seen, &want["obs"][t], 1e-6, &place);
                assert_close(&[outcome.reward], &want["rewards"][t], 1e-9, &place);
                let status = match (want["terminated"][t] == true, want["truncated"][t] == true) {
                    (true, _) => Status::Terminated,
                    (false, true) => Status::Truncated,
                    (false, false) => Status::Running,
                };
                assert_eq!(outcome.status, status, "{place}");
            }
        }
    }
    Ok(())
}

#[test]
fn every_env_keeps_its_bounds_and_continues_from_a_save() -> Result<()> {
    let registry = Registry::linked()?;
    for env in registry.all::<EnvEntry>() {
        let (mut first, mut second) = (task(&env.name, json!({}))?, task(&env.name, json!({}))?);
        let spec = first.spec().clone();
        let Space::Box { low, high } = &spec.observations else { panic!("not a Box") };
        assert!(low[0].is_finite() && high[0].is_finite());
        let mut policy = RandomPolicy::new(spec.env.actions.clone());
        let mut action = vec![0.0; spec.env.actions.width()];
        for step in 1..600 {
            second.restore(&first.save()?.unwrap())?;
            policy.act(first.percept(), &mut action)?;
            let outcome = first.step(&action)?;
            assert_eq!(outcome, second.step(&action)?);
            let seen = first.percept().observation;
            assert_eq!(seen, second.percept().observation);
            assert!((0..seen.len()).all(|i| (low[i]..=high[i]).contains(&seen[i])), "{seen:?}");
            if outcome.status != Status::Running {
                first.reset(Episode::held_out(Split::Test, step))?;
            }
        }
    }
    Ok(())
}

#[test]
fn probes_pay_what_they_state() -> Result<()> {
    let mut value = task("probe-value", json!({}))?;
    let cue = f64::from(value.percept().observation[1]);
    assert_eq!(value.step(&[cue])?.reward, 1.0);
    assert_eq!(task("probe-value", json!({}))?.step(&[1.0 - cue])?.reward, -1.0);

    assert_eq!(task("probe-discount", json!({}))?.step(&[0.0])?.reward, 0.5);
    let mut patient = task("probe-discount", json!({}))?;
    patient.set_gamma(0.5);
    assert_eq!(patient.step(&[1.0])?.discount, 0.125);
    assert_eq!(patient.step(&[0.0])?.reward, 1.0);

    let mut limited = task("probe-truncation", json!({}))?;
    let last = (0..4).map(|_| limited.step(&[0.0]).unwrap()).fold(None, |_, step| Some(step));
    assert_eq!(last.map(|step| (step.reward, step.status)), Some((1.0, Status::Truncated)));

    let mut masked = task("probe-mask", json!({ "branches": [9], "strict": true }))?;
    let highest = masked.percept().mask.iter().rposition(|&allowed| allowed).unwrap();
    assert_eq!(masked.step(&[highest as f64])?.reward, 1.0);
    let forbidden = masked.percept().mask.iter().position(|&allowed| !allowed).unwrap();
    assert!(masked.step(&[forbidden as f64]).unwrap_err().to_string().contains("forbids"));
    Ok(())
}

#[test]
fn bad_settings_are_named() {
    for (env, settings, key) in [
        ("cartpole", json!({ "time_limit": 0 }), "env.time_limit"),
        ("cartpole", json!({ "start": [0.0] }), "env.start"),
        ("pendulum", json!({ "start": [0.0, 1e300] }), "env.start"),
        ("probe-mask", json!({ "branches": [] }), "env.branches"),
        ("probe-mask", json!({ "allowed": 0 }), "env.allowed"),
    ] {
        let error = task(env, settings).err().unwrap();
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(key), "{error}");
    }
}

#[test]
fn every_setting_changes_something() -> Result<()> {
    // Each action is the greatest there is, so that it is sometimes one that a mask forbids.
    let trace = |env: &str, settings: Value| -> Result<String> {
        let mut task = task(env, settings)?;
        let space = task.spec().env.actions.clone();
        let greatest = space.action_bounds().into_iter().map(|bounds| f64::from(bounds.1));
        let action: Vec<f64> =
            greatest.chain(space.branches().iter().map(|&n| n as f64 - 1.0)).collect();
        let mut trace = format!("{space:?}");
        for _ in 0..4 {
            let outcome = task.step(&action);
            trace += &format!("{outcome:?} {:?}", task.percept().observation);
        }
        Ok(trace)
    };
    for env in Registry::linked()?.all::<EnvEntry>() {
        for setting in env.catalog.list() {
            let other = match setting.key.as_str() {
                "start" if ["cartpole", "acrobot"].contains(&env.name.as_str()) => {
                    json!([0, 0, 0, 0])
                }
                "start" => json!([0, 0]),
                "time_limit" | "observation_scale" | "observation_offset" | "reward_scale" => {
                    json!(2)
                }
                "bounds" | "branches" => json!([2, 4]),
                "allowed" | "gap" => json!(1),
                "items" => json!(4),
                "strict" => json!(true),
                key => panic!("give `{key}` of {} a value here", env.name),
            };
            let changed = trace(&env.name, json!({ &setting.key: other }))?;
            assert_ne!(changed, trace(&env.name, json!({}))?, "{} {}", env.name, setting.key);
        }
    }
    Ok(())
}

#[test]
fn bounds_from_json_or_from_literals_hold_as_declared() {
    for [low, high] in [[-0.1, 0.3], [0.7, 1.1], [-1.999_999_99, 1.999_999_99], [-2.0, 100.5]] {
        let declared = json!({ "box": { "low": [low], "high": [high] } });
        let space: Space = serde_json::from_value(declared).unwrap();
        let (least, greatest) = space.action_bounds()[0];
        assert!((0.0..3e-7).contains(&(f64::from(least) - low)), "{least} for {low}");
        assert!((0.0..3e-7).contains(&(high - f64::from(greatest))), "{greatest} for {high}");
        assert_eq!(
            serde_json::from_str::<Space>(&serde_json::to_string(&space).unwrap()).unwrap(),
            space
        );
    }
    let (least, greatest) = Space::bounded(1, -0.1, 0.3).action_bounds()[0];
    assert!(f64::from(least) >= -0.1 && f64::from(greatest) <= 0.3);
    assert_eq!(Space::bounded(1, -2.0, 2.0).action_bounds(), [(-2.0, 2.0)]);
}
