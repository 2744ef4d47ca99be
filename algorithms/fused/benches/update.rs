//! Times PPO's whole update (gathering a minibatch, both networks, the losses, the clip and Adam)
//! against this core's measured FMA peak, and the policy's inference on one row.
//!
//! Run with `cargo bench -p rlgrid-fused [FILTER]`; `RLG_SIMD` chooses the level. Peak and work
//! are timed in alternation by thread CPU time, and each figure is the median of its blocks. Only
//! the multiply-adds of the matrix products count as work.

use std::hint::black_box;

use cpu_time::ThreadTime;
use pulp::Simd;
use rlgrid_algorithms::ppo::{Ppo, PpoConfig};
use rlgrid_core::random::{RngExt, stream};
use rlgrid_core::{Budget, EnvSpec, Result, Schema, Setup, Space, TaskSpec};
use rlgrid_fused::Level;
use rlgrid_parts::{RolloutBuffer, Schedule};

const BLOCKS: usize = 41;
const OPERATIONS_PER_BLOCK: f64 = 5e8;
const ROLLOUT: usize = 3600;

struct Case {
    name: &'static str,
    inputs: usize,
    branches: &'static [usize],
    width: usize,
    batch: usize,
}

const CASES: [Case; 5] = [
    Case { name: "ieee34", inputs: 95, branches: &[3; 5], width: 128, batch: 128 },
    Case { name: "ieee34, 64 wide", inputs: 95, branches: &[3; 5], width: 64, batch: 512 },
    Case { name: "ieee34, 256 wide", inputs: 95, branches: &[3; 5], width: 256, batch: 1024 },
    Case { name: "cartpole, matched", inputs: 4, branches: &[2], width: 128, batch: 128 },
    Case { name: "cartpole, default", inputs: 4, branches: &[2], width: 64, batch: 64 },
];

fn main() -> Result<()> {
    println!("level   networks            update µs  GFLOP/s  peak  share  inference µs");
    let level = Level::chosen()?;
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let filter = filter.unwrap_or_default();
    let mut cases = CASES.iter().filter(|case| case.name.contains(&filter));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts");
    pool.install(|| cases.try_for_each(|case| time(level, case)))
}

fn time(level: Level, case: &Case) -> Result<()> {
    let stream = &mut stream(0, "benchmark", 0);
    let env = EnvSpec::new(Space::MultiDiscrete(case.branches.to_vec()), Schema::new());
    let task = TaskSpec::new(env, Space::unbounded(case.inputs), Vec::new());
    let mut config = PpoConfig::default();
    (config.common.hidden, config.common.batch_size) = (vec![case.width; 2], case.batch);
    [config.common.learning_rate, config.ent_coef] = [1e-6, 0.01].map(Schedule::Constant);
    let mut ppo = Ppo::new(&config, &Setup::new(&task, "fused"), ())?;
    let actor = ppo.networks.actor().network.spec().clone();
    let critic = ppo.networks.critic().spec().clone();
    // The forward pass and both gradients; the first layer's input needs none.
    let weights = actor.layers().chain(critic.layers());
    let weights = weights.map(|l| l.inputs * l.outputs * if l.index == 0 { 2 } else { 3 });
    let operations = (2 * case.batch * weights.sum::<usize>()) as f64;

    let mut draw = |width: usize| -> Vec<f32> {
        (0..ROLLOUT * width).map(|_| stream.random_range(-1.0..1.0)).collect()
    };
    let mut rollout = RolloutBuffer::default();
    (rollout.n_envs, rollout.observations) = (1, draw(case.inputs));
    rollout.actions = draw(case.branches.len()).iter().map(|&x| f32::from(x > 0.0)).collect();
    rollout.log_probs = vec![-(case.branches.iter().product::<usize>() as f32).ln(); ROLLOUT];
    [ppo.estimates.values, ppo.estimates.advantages, ppo.estimates.returns] = [1; 3].map(draw);
    ppo.estimates.rows = (0..ROLLOUT).map(|_| stream.random_range(0..ROLLOUT as u32)).collect();
    let mut starts = (0..=ROLLOUT - case.batch).step_by(case.batch).cycle();
    let mut logits = vec![0.0; actor.outputs];

    let repeats = (OPERATIONS_PER_BLOCK / operations).ceil() as usize;
    let blocks = [(); BLOCKS].map(|()| {
        let peak = peak(level);
        let step = seconds(repeats, || {
            let (start, budget) = (starts.next().expect("they cycle"), Budget::new(0, None));
            ppo.minibatch(&rollout, start..start + case.batch, budget)
                .expect("the losses are finite");
        });
        let observation = &rollout.observations[..case.inputs];
        let network = &mut ppo.networks.actor().network;
        let inference = seconds(200, || network.infer(observation, &mut logits));
        let rate = operations / step;
        [step * 1e6, rate / 1e9, peak / 1e9, 100.0 * rate / peak, inference * 1e6]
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
