//! Wrappers change what a policy sees, on any env.

use serde_json::{Value, json};

use crate::*;

const ALL: &str = r#"--set wrappers=[{name="noise",sd=0.01},{name="delay",steps=2},{name="select",keep=[0,2]},{name="repeat",steps=2},{name="stack",frames=3}]"#;

fn numbers(line: &Value) -> Vec<f64> {
    serde_json::from_value(line["observation"].clone()).unwrap()
}

/// A rollout of a pendulum under a constant torque.
fn swing(sandbox: &Sandbox, wrappers: &str, steps: usize) -> Vec<Value> {
    sandbox.write("moves.jsonl", "[1]\n".repeat(steps));
    sandbox
        .lines(&format!("rollout --env pendulum --actions moves.jsonl --set wrappers=[{wrappers}]"))
}

#[test]
fn each_wrapper_does_what_it_says() {
    let sandbox = Sandbox::new();
    let bare = swing(&sandbox, "", 200);
    let plain: Vec<Vec<f64>> = bare.iter().map(numbers).collect();
    let seen = |wrappers: &str, steps| {
        swing(&sandbox, wrappers, steps).iter().map(numbers).collect::<Vec<_>>()
    };
    let (selected, stacked) =
        (seen(r#"{name="select",keep=[2,0]}"#, 9), seen(r#"{name="stack",frames=3}"#, 9));
    let (delayed, repeated) =
        (seen(r#"{name="delay",steps=2}"#, 9), swing(&sandbox, r#"{name="repeat",steps=3}"#, 99));
    for at in 0..10usize {
        assert_eq!(selected[at], [plain[at][2], plain[at][0]]);
        assert_eq!(
            stacked[at],
            [2, 1, 0].map(|ago| plain[at.saturating_sub(ago)].clone()).concat()
        );
        assert_eq!(delayed[at], plain[at.saturating_sub(2)]);
        assert_eq!(numbers(&repeated[at]), plain[3 * at]);
    }
    let reward = |line: &Value| line["reward"].as_f64().unwrap();
    assert_close(reward(&repeated[1]), bare[1..4].iter().map(reward).sum());
    assert_eq!((repeated.len(), &repeated[67]["ticks"]), (68, &json!(2)));

    // The order counts: a stack inside a repeat holds ticks, and one outside holds decisions.
    let (repeat, stack) = (r#"{name="repeat",steps=3}"#, r#"{name="stack",frames=2}"#);
    assert_eq!(seen(&format!("{stack},{repeat}"), 2)[2], [&plain[5][..], &plain[6]].concat());
    assert_eq!(seen(&format!("{repeat},{stack}"), 2)[2], [&plain[3][..], &plain[6]].concat());

    let noisy = seen(r#"{name="noise",sd=0.5}"#, 200);
    let errors: Vec<f64> =
        noisy.concat().iter().zip(plain.concat()).map(|(noisy, plain)| noisy - plain).collect();
    let moment =
        |power| errors.iter().map(|error| error.powi(power)).sum::<f64>() / errors.len() as f64;
    assert!(moment(1).abs() < 0.07 && (moment(2).sqrt() - 0.5).abs() < 0.05);
}

#[test]
fn a_wrapped_run_is_exact_on_any_threads_and_after_a_resume() {
    let sandbox = Sandbox::new();
    let train = format!("train --env cartpole {PPO} {ALL}");
    let whole = sandbox.json(&format!("{train} --steps 360 --threads 1 --out whole"));
    sandbox.ok(&format!("{train} --steps 180 --threads 2 --out halves"));
    sandbox
        .refuses("train --resume halves --steps 360 --set wrappers.noise.sd=0.02", &["wrappers"]);
    assert_eq!(
        sandbox.json("train --resume halves --steps 360")["weights_sha256"],
        whole["weights_sha256"]
    );
    assert_eq!(numbers(&sandbox.lines("rollout --policy halves --steps 1")[1]).len(), 6);
}

#[test]
fn a_plugin_adds_a_wrapper() {
    let sandbox = Sandbox::new();
    sandbox.build_plugin("evidence/drift.c", &[]);
    let plain = swing(&sandbox, "", 5);
    let drift = r#"--plugin drift.so --set wrappers=[{name="drift"}]"#;
    let drifted = sandbox.lines(&format!("rollout --env pendulum --actions moves.jsonl {drift}"));
    let offset = numbers(&drifted[0])[0] - numbers(&plain[0])[0];
    assert!(offset > 0.0 && offset < 1.0);
    assert!((numbers(&drifted[5])[2] - numbers(&plain[5])[2] - offset).abs() < 1e-6);

    let train = format!(
        r#"train --plugin drift.so --env pendulum {PPO} --set wrappers=[{{name="drift"}}]"#
    );
    let whole = sandbox.json(&format!("{train} --steps 120 --out whole"));
    sandbox.ok(&format!("{train} --steps 60 --out halves"));
    let resumed = sandbox.json("train --plugin drift.so --resume halves --steps 120");
    assert_eq!(resumed["weights_sha256"], whole["weights_sha256"]);
    sandbox.refuses("eval halves", &["drift"]);
    sandbox.refuses("export halves", &["cannot hold the wrapper `drift`"]);
}

#[test]
fn results_say_that_the_baselines_were_spared() {
    let sandbox = tape();
    sandbox.ok(&format!(
        "bench {TAPE} {PPO} --steps 60 --seeds 1 --set wrappers.delay.steps=2 --out bench"
    ));
    assert_every_form_says(&sandbox, "bench", "Only learners face a delay of 2 decisions");
}

#[test]
fn bad_wrappers_are_refused() {
    let sandbox = Sandbox::new();
    for (wrappers, words) in [
        (r#"=[{name="stak"}]"#, &["stack"][..]),
        (r#"=[{name="stack",frame=2}]"#, &["frames"]),
        (r#"=[{name="stack",frames=0}]"#, &["frames"]),
        (r#"=[{name="select",keep=[4]}]"#, &["keep", "0 to 3"]),
        (".delay.steps=1000000000000", &["steps"]),
        (".noise.sd=-1", &["sd"]),
        ("=noise", &["wrappers"]),
    ] {
        sandbox.refuses(
            &format!("rollout --env cartpole --policy random --set wrappers{wrappers}"),
            words,
        );
    }
}
