//! The autodiff graph must not grow as training goes on.
//!
//! Resident memory moves in pages and is shared with other tests, so these count the bytes that
//! the training thread has allocated and not freed, which shows a far smaller leak.

use rlgrid_burn::burn::tensor::Tensor;
use serde_json::json;

use crate::{ALGORITHMS, Training, cpu_backends, on_one_thread};

/// A leak of one graph node in each of the steps below would exceed this many times over.
const SLACK_BYTES: i64 = 16_000;
const STEPS: u64 = 1024;

fn growth(work: impl FnOnce()) -> i64 {
    allocation_counter::measure(work).bytes_current
}

#[test]
fn memory_is_flat_after_warm_up() {
    on_one_thread(|| {
        for (backend, algorithm) in cpu_backends().flat_map(|b| ALGORITHMS.map(|a| (b, a))) {
            let mut training = Training::new(algorithm, "cartpole", backend, json!({}));
            training.run(128);
            let bytes = growth(|| training.run(STEPS));
            println!("{backend}, {algorithm}: {bytes} bytes");
            assert!(bytes < SLACK_BYTES, "{algorithm} on {backend} grew by {bytes} bytes");
        }
    });
}

#[test]
fn the_measure_sees_a_growing_graph() {
    for backend in cpu_backends() {
        let mut chain =
            Tensor::<1>::ones([1], &rlgrid_burn::device(backend).unwrap()).require_grad();
        let bytes = growth(|| (0..STEPS / 8).for_each(|_| chain = chain.clone() * 1.0));
        assert!(bytes > SLACK_BYTES, "{bytes}");
    }
}
