//! Times the network's part of an update, and inference, against this core's measured FMA peak.
//!
//! Run with `cargo bench -p rlgrid-fused [FILTER]`; `RLG_SIMD` chooses the level. Peak and work
//! are timed in alternation by thread CPU time, and each figure is the median of its blocks.

use std::hint::black_box;

use cpu_time::ThreadTime;
use pulp::Simd;
use rlgrid_algorithms::network::{Activation, AdamStep, Network, NetworkSpec};
use rlgrid_core::Result;
use rlgrid_core::random::{RngExt, stream};
use rlgrid_fused::Level;

const BLOCKS: usize = 15;
const OPERATIONS_PER_BLOCK: f64 = 5e8;

struct Case {
    name: &'static str,
    inputs: usize,
    width: usize,
    heads: &'static [usize],
    activation: Activation,
    batch: usize,
}

const fn ppo(
    name: &'static str,
    inputs: usize,
    width: usize,
    heads: &'static [usize],
    batch: usize,
) -> Case {
    Case { name, inputs, width, heads, activation: Activation::Tanh, batch }
}

const CASES: [Case; 6] = [
    ppo("ieee34", 100, 128, &[15, 1], 128),
    ppo("ieee34, 64 wide", 100, 64, &[15, 1], 512),
    ppo("cartpole, matched", 4, 128, &[2, 1], 128),
    ppo("cartpole, default", 4, 64, &[2, 1], 64),
    Case { activation: Activation::Relu, ..ppo("cartpole, DQN", 4, 64, &[2], 32) },
    ppo("large", 100, 256, &[15, 1], 1024),
];

fn main() -> Result<()> {
    println!("level   networks            update µs  GFLOP/s  peak  share  inference µs");
    let level = Level::chosen()?;
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let filter = filter.unwrap_or_default();
    CASES
        .iter()
        .filter(|case| case.name.contains(&filter))
        .try_for_each(|case| time(level, case))?;
    Ok(())
}

fn time(level: Level, case: &Case) -> Result<()> {
    let stream = &mut stream(0, "benchmark", 0);
    let mut networks: Vec<(Box<dyn Network>, Vec<f32>)> = Vec::new();
    // Operations in the forward pass and both gradients; the first layer's input needs none.
    let mut operations = 0.0;
    for &outputs in case.heads {
        let spec =
            NetworkSpec::new(case.inputs, &[case.width; 2], outputs).activation(case.activation);
        for layer in spec.layers() {
            let passes = if layer.index == 0 { 2 } else { 3 };
            operations += (2 * passes * case.batch * layer.inputs * layer.outputs) as f64;
        }
        let mut network = level.network(&spec)?;
        network.set_weights(&spec.build("fused", stream)?.weights())?;
        networks.push((network, vec![0.0; case.batch * outputs]));
    }
    let inputs: Vec<f32> =
        (0..case.batch * case.inputs).map(|_| stream.random_range(-1.0..1.0)).collect();
    let repeats = (OPERATIONS_PER_BLOCK / operations).ceil() as usize;
    let blocks = [(); BLOCKS].map(|()| {
        let peak = peak(level);
        let update = seconds(repeats, || {
            let mut norm = 0.0;
            for (network, outputs) in &mut networks {
                network.forward(&inputs, outputs);
                network.backward(outputs);
                norm += network.gradient_norm_squared();
            }
            let step = AdamStep::new(1e-6, 1e-5).scaled((0.5 / norm.sqrt()) as f32);
            networks.iter_mut().for_each(|(network, _)| network.step(step));
        });
        let (actor, outputs) = &mut networks[0];
        let inference =
            seconds(500, || actor.infer(&inputs[..case.inputs], &mut outputs[..case.heads[0]]));
        let rate = operations / update;
        [update * 1e6, rate / 1e9, peak / 1e9, 100.0 * rate / peak, inference * 1e6]
    });
    let [update, rate, peak, share, inference] = std::array::from_fn(|figure| {
        let mut values = blocks.map(|block| block[figure]);
        values.sort_by(f64::total_cmp);
        values[BLOCKS / 2]
    });
    let (level, name) = (level.name(), case.name);
    println!(
        "{level:7} {name:19} {update:9.1} {rate:8.1} {peak:5.0} {share:5.0}% {inference:13.2}"
    );
    Ok(())
}

fn seconds(repeats: usize, mut work: impl FnMut()) -> f64 {
    let start = ThreadTime::now();
    (0..repeats).for_each(|_| work());
    start.elapsed().as_secs_f64() / repeats as f64
}

/// Operations a second in a loop of independent multiply-adds that never touches memory.
fn peak(level: Level) -> f64 {
    #[cfg(target_arch = "x86_64")]
    if let (Level::Avx2, Some(simd)) = (level, pulp::x86::V3::try_new()) {
        return Simd::vectorize(simd, Peak);
    }
    let _ = level;
    pulp::Arch::new().dispatch(Peak)
}

struct Peak;

impl pulp::WithSimd for Peak {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        const CHAINS: usize = 12;
        const ROUNDS: usize = 1_000_000;
        let start = ThreadTime::now();
        let half = black_box(simd.splat_f32s(0.5));
        let mut sums = black_box([half; CHAINS]);
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(*sum, half, half);
            }
        }
        black_box(sums);
        (2 * S::F32_LANES * CHAINS * ROUNDS) as f64 / start.elapsed().as_secs_f64()
    }
}
