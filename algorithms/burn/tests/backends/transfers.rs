//! How often an update waits for the device. The counts are those of `docs/backends.md`.

use rlgrid_burn::take_transfers;
use serde_json::json;

use crate::{Training, cpu_backends, on_one_thread};

#[test]
fn an_update_waits_only_for_what_its_losses_read() {
    let Some(backend) = cpu_backends().next() else { return };
    on_one_thread(|| {
        // 16 steps of 2 envs and 2 epochs: a read for each step, 2 for the values, and in each of
        // the 4 minibatches each network's outputs and the norm of its gradient.
        let mut ppo = Training::new("ppo", "pendulum", backend, json!({}));
        take_transfers();
        ppo.run(1);
        assert_eq!(take_transfers(), [16 + 2 + 4 * 4; 2]);
        ppo.algorithm.weights().unwrap();
        assert_eq!(take_transfers(), [0, 2]);

        for (algorithm, env, reads) in [
            ("dqn", "cartpole", 3),
            ("sac-discrete", "cartpole", 11),
            ("sac", "pendulum", 13),
            ("td3", "pendulum", 11),
        ] {
            let per_round = |gradient_steps: u64| {
                let mut settings = json!({ "gradient_steps": gradient_steps });
                if algorithm == "td3" {
                    settings["policy_delay"] = 1.into();
                }
                let mut training = Training::new(algorithm, env, backend, settings);
                take_transfers();
                training.run(16);
                take_transfers()[1]
            };
            assert_eq!(per_round(2) - per_round(1), reads, "{algorithm}");
        }
    });
}
