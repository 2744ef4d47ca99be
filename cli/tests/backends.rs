//! `--backend` through the real binary. The wgpu tests need an adapter; Mesa's software Vulkan will do.

mod common;

use common::Sandbox;

const BACKENDS: [&str; 4] = ["fused", "flex", "ndarray", "wgpu"];
/// Constant rates, so that a run can be extended and still match an unbroken one.
const SMALL: &str = "--env cartpole --algo ppo --threads 1 --set algo.n_envs=2 --set algo.n_steps=16 \
    --set algo.batch_size=32 --set algo.n_epochs=2 --set algo.hidden=[16] \
    --set algo.learning_rate=0.01 --set algo.clip_range=0.2 --validate-every never";

#[test]
fn a_policy_trained_on_one_backend_plays_the_same_on_every_other() {
    let sandbox = Sandbox::new();
    for trained in BACKENDS {
        sandbox.ok(&format!("train {SMALL} --steps 64 --backend {trained} --out {trained}"));
        let episodes = BACKENDS.map(|played| {
            let steps =
                sandbox.lines(&format!("rollout --policy {trained} --backend {played} --steps 20"));
            steps.iter().map(|step| step["observation"].clone()).collect::<Vec<_>>()
        });
        assert!(episodes[0].len() > 5);
        assert!(episodes.iter().all(|episode| *episode == episodes[0]), "{trained}");
    }
}

#[test]
fn a_resume_is_exact_on_the_cpu_backends() {
    let sandbox = Sandbox::new();
    for backend in ["flex", "ndarray"] {
        let train = format!("train {SMALL} --backend {backend}");
        let unbroken = sandbox.json(&format!("{train} --steps 128 --out {backend}-unbroken"));
        let half = sandbox.json(&format!("{train} --steps 64 --out {backend}"));
        let resumed = sandbox.json(&format!("train --resume {backend} --steps 128"));
        assert_eq!(resumed["weights_sha256"], unbroken["weights_sha256"], "{backend}");
        assert_ne!(resumed["weights_sha256"], half["weights_sha256"], "{backend}");
    }
}

#[test]
fn sac_and_td3_train_on_every_backend() {
    let sandbox = Sandbox::new();
    let small = "--env pendulum --threads 1 --steps 24 --set algo.learning_starts=16 \
        --set algo.batch_size=8 --set algo.hidden=[8]";
    for algo in ["sac", "td3"] {
        let rewards = BACKENDS.map(|backend| {
            let run = format!("{algo}-{backend}");
            sandbox.ok(&format!("train {small} --algo {algo} --backend {backend} --out {run}"));
            let steps = sandbox.lines(&format!("rollout --policy {run} --steps 5"));
            steps[5]["reward"].as_f64().unwrap()
        });
        let agree = rewards.iter().all(|reward| (reward - rewards[0]).abs() < 1e-2);
        assert!(agree, "{algo}: {rewards:?}");
    }
}

#[test]
fn wgpu_names_its_adapter() {
    let sandbox = Sandbox::new();
    let (_, log) = sandbox.exits(0, &format!("train {SMALL} --steps 32 --backend wgpu"));
    assert!(log.contains("wgpu runs on ") && log.contains("CUBECL_WGPU_DEFAULT_DEVICE"), "{log}");
}

#[test]
#[cfg(target_os = "linux")]
fn wgpu_without_an_adapter_is_a_clear_error() {
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.command(&format!("train {SMALL} --steps 64 --backend wgpu --out run"));
    // wgpu falls back from Vulkan to OpenGL, so both must be hidden.
    for drivers in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"] {
        command.env(drivers, sandbox.path("absent.json"));
    }
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(message.contains("no usable graphics adapter"), "{message}");
    assert!(!message.contains("panicked") && !sandbox.path("run").exists(), "{message}");
}
