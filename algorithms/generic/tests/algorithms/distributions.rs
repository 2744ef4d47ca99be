//! Every distribution's gradient, against finite differences of its own log-probability.

use rlgrid_core::random::{RngExt, stream};
use rlgrid_core::{EnvSpec, Result, Schema, Space, TaskSpec};
use rlgrid_parts::*;

#[test]
fn gradients_match_finite_differences() -> Result<()> {
    let env = EnvSpec::new(Space::MultiDiscrete(vec![2, 3]), Schema::new());
    let task = TaskSpec::new(env, Space::unbounded(1), Vec::new());
    let categorical =
        |head| ActionLayout::new(&task, MultiDiscrete::Branch, head).map(|l| Categorical::new(&l));
    let all: [(Box<dyn Distribution>, usize); 5] = [
        (Box::new(categorical(Head::Stochastic)?), 5),
        (Box::new(categorical(Head::DuelingValues)?), 6),
        (Box::new(Gaussian::new(vec![-0.3, 0.2])), 2),
        (Box::new(SquashedGaussian::new(2)), 4),
        (Box::new(ActionNoise::new(2, 0.7)), 2),
    ];
    let (stream, weights) = (&mut stream(0, "test", 0), [0.5, -1.0, 2.0]);
    for (kind, (mut distribution, width)) in all.into_iter().enumerate() {
        let outputs: Vec<f32> = (0..3 * width).map(|_| stream.random_range(-0.5..0.5)).collect();
        let (mut actions, mut gradients) = ([0.0; 6], vec![f32::NAN; outputs.len()]);
        distribution.set(&outputs, &[]);
        distribution.sample(stream, &mut actions);
        distribution.backward(&actions, &weights, 0.7, &mut gradients);
        for (at, gradient) in gradients.into_iter().enumerate() {
            let [above, below] = [0.01, -0.01].map(|shift| {
                let (mut shifted, mut log_probs) = (outputs.clone(), [0.0; 3]);
                shifted[at] += shift;
                distribution.set(&shifted, &[]);
                distribution.log_prob(&actions, &mut log_probs);
                let weighted: f32 = log_probs.iter().zip(weights).map(|(p, w)| p * w).sum();
                weighted + 0.7 * distribution.entropy()
            });
            let slope = (above - below) / 0.02;
            assert!(
                (gradient - slope).abs() < 2e-3 * slope.abs().max(1.0),
                "{kind} {at}: {gradient} {slope}"
            );
        }
    }
    Ok(())
}
