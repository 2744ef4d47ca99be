//! Running statistics that scale observations and rewards, as Stable-Baselines3's `VecNormalize`.

use rlgrid_core::{Archive, Items, Result, require};
use serde::{Deserialize, Serialize};

use crate::{ActionLayout, CommonConfig};

const EPSILON: f64 = 1e-8;

/// What a policy does to an observation first: `clamp((x - mean) * scale, -clip, clip)`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scaling {
    /// Subtracted from each element.
    pub mean: Vec<f32>,
    /// Multiplies each difference.
    pub scale: Vec<f32>,
    /// The largest size of a result.
    pub clip: f32,
    /// A set network's list. Its empty places stay empty.
    pub items: Option<Items>,
}

/// The running mean and variance of each column.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Moments {
    pub mean: Vec<f64>,
    pub variance: Vec<f64>,
    pub count: f64,
    /// Of a batch's differences from the mean, and of their squares.
    #[serde(skip)]
    sums: [Vec<f64>; 2],
}

impl Moments {
    fn new(width: usize) -> Self {
        let (mean, variance) = (vec![0.0; width], vec![1.0; width]);
        Self { sums: [mean.clone(), mean.clone()], mean, variance, count: 1e-4 }
    }

    fn merge<T: Copy + Into<f64>>(&mut self, rows: &[T]) {
        let width = self.mean.len();
        let (mean, variance) = (&mut self.mean[..width], &mut self.variance[..width]);
        let [sums, squares] = self.sums.each_mut().map(|sums| &mut sums[..width]);
        for row in rows.chunks_exact(width) {
            for at in 0..width {
                let difference = row[at].into() - mean[at];
                sums[at] += difference;
                squares[at] += difference * difference;
            }
        }
        let before = self.count;
        self.count += (rows.len() / width) as f64;
        let share = self.count.recip();
        for at in 0..width {
            let shift = sums[at] * share;
            mean[at] += shift;
            variance[at] = (variance[at] * before + squares[at] - sums[at] * shift) * share;
            (sums[at], squares[at]) = (0.0, 0.0);
        }
    }

    fn write(&self, means: &mut [f32], scales: &mut [f32]) {
        means.iter_mut().zip(&self.mean).for_each(|(slot, &mean)| *slot = mean as f32);
        for (slot, &variance) in scales.iter_mut().zip(&self.variance) {
            *slot = ((variance + EPSILON) as f32).sqrt().recip();
        }
    }

    fn copy_from(&mut self, other: &Self) {
        self.mean.copy_from_slice(&other.mean);
        self.variance.copy_from_slice(&other.variance);
        self.count = other.count;
    }

    fn load(&mut self, archive: &Archive, name: &str) -> Result<()> {
        let saved: Self = archive.get(name)?;
        let width = self.mean.len();
        require!(
            saved.mean.len() == width && saved.variance.len() == width,
            "the saved `{name}` has {} elements, not {width}",
            saved.mean.len()
        );
        self.copy_from(&saved);
        Ok(())
    }
}

/// Scales observations and rewards, each only if its setting is on.
#[derive(Clone, Debug)]
pub struct Normalizer {
    observations: Option<(Moments, Scaling)>,
    /// Of a set network's items, wherever they stand, so that their order changes nothing.
    items: Option<(Items, Moments)>,
    /// Of the discounted return, with the factor for rewards that follows from it.
    returns: Option<(Moments, f64)>,
    clip_reward: f64,
}

impl Normalizer {
    const OBSERVATIONS: &str = "normalizer.observations";
    const ITEMS: &str = "normalizer.items";
    const RETURNS: &str = "normalizer.returns";

    /// With no statistics yet, for observations of `width` elements.
    pub fn new(config: &CommonConfig, width: usize) -> Self {
        Self::with_items(config, width, None)
    }

    pub(crate) fn for_layout(config: &CommonConfig, layout: &ActionLayout) -> Self {
        let items = config.set_items(layout.items).filter(|_| config.norm_obs);
        Self::with_items(config, layout.observed(), items)
    }

    fn with_items(config: &CommonConfig, width: usize, items: Option<Items>) -> Self {
        let clip = config.clip_obs as f32;
        let scaling = Scaling { mean: vec![0.0; width], scale: vec![1.0; width], clip, items };
        let mut normalizer = Self {
            items: items.map(|items| (items, Moments::new(items.features))),
            observations: config.norm_obs.then(|| (Moments::new(width), scaling)),
            returns: config.norm_reward.then(|| (Moments::new(1), 1.0)),
            clip_reward: config.clip_reward,
        };
        normalizer.rescale();
        normalizer
    }

    /// Adds one vector step to the statistics: the observations after it, and the discounted return
    /// so far of each env that took it.
    pub fn merge(&mut self, observations: &[f32], returns: &[f64]) {
        self.observations.iter_mut().for_each(|(moments, _)| moments.merge(observations));
        if let (Some((items, moments)), Some((whole, _))) = (&mut self.items, &self.observations) {
            let lists =
                observations.chunks_exact(whole.mean.len()).map(|row| &row[..items.width()]);
            let places = lists.flat_map(|list| list.chunks_exact(items.features));
            places.filter(|item| !Items::is_empty(item)).for_each(|item| moments.merge(item));
        }
        if !returns.is_empty() {
            self.returns.iter_mut().for_each(|(moments, _)| moments.merge(returns));
        }
        self.rescale();
    }

    fn rescale(&mut self) {
        if let Some((moments, Scaling { mean, scale, .. })) = &mut self.observations {
            moments.write(mean, scale);
            if let Some((items, moments)) = &self.items {
                let places = mean.chunks_mut(items.features).zip(scale.chunks_mut(items.features));
                places.take(items.count).for_each(|(mean, scale)| moments.write(mean, scale));
            }
        }
        if let Some((moments, scale)) = &mut self.returns {
            *scale = (moments.variance[0] + EPSILON).sqrt().recip();
        }
    }

    pub(crate) fn scaling(&self) -> Option<&Scaling> {
        self.observations.as_ref().map(|(_, scaling)| scaling)
    }

    /// Scales rows of observations in place.
    #[inline]
    pub fn scale_observations(&self, rows: &mut [f32]) {
        let Some((_, Scaling { mean, scale, clip, items })) = &self.observations else { return };
        let apply = |values: &mut [f32], start: usize| {
            for ((value, mean), scale) in values.iter_mut().zip(&mean[start..]).zip(&scale[start..])
            {
                *value = ((*value - mean) * scale).clamp(-clip, *clip);
            }
        };
        let (listed, features) = items.map_or((0, 1), |items| (items.width(), items.features));
        for row in rows.chunks_exact_mut(mean.len()) {
            let (list, rest) = row.split_at_mut(listed);
            let places = list.chunks_exact_mut(features);
            places.filter(|item| !Items::is_empty(item)).for_each(|item| apply(item, 0));
            apply(rest, listed);
        }
    }

    /// Scales a reward.
    #[inline]
    pub fn scale_reward(&self, reward: f64) -> f32 {
        let scaled = |scale: f64| (reward * scale).clamp(-self.clip_reward, self.clip_reward);
        self.returns.as_ref().map_or(reward, |(_, scale)| scaled(*scale)) as f32
    }

    /// Becomes a copy of one with the same settings, without allocating.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        if let (Some(mine), Some(theirs)) = (&mut self.observations, &other.observations) {
            mine.0.copy_from(&theirs.0);
        }
        if let (Some(mine), Some(theirs)) = (&mut self.items, &other.items) {
            mine.1.copy_from(&theirs.1);
        }
        if let (Some(mine), Some(theirs)) = (&mut self.returns, &other.returns) {
            mine.0.copy_from(&theirs.0);
        }
        self.rescale();
    }

    pub(crate) fn store(&self, archive: &mut Archive) -> Result<()> {
        if let Some((moments, _)) = &self.observations {
            archive.put(Self::OBSERVATIONS, moments)?;
        }
        self.items.iter().try_for_each(|(_, moments)| archive.put(Self::ITEMS, moments))?;
        self.returns.iter().try_for_each(|(moments, _)| archive.put(Self::RETURNS, moments))
    }

    /// Takes over what [`store`](Normalizer::store) left. A policy acts without the statistics of
    /// returns, so they may be missing.
    pub(crate) fn load(&mut self, archive: &Archive) -> Result<()> {
        let saved = archive.contains(Self::OBSERVATIONS);
        require!(
            saved == self.observations.is_some(),
            "the saved policy was trained with `algo.norm_obs` = {saved}, and needs the same here"
        );
        if let Some((moments, _)) = &mut self.observations {
            moments.load(archive, Self::OBSERVATIONS)?;
        }
        self.items.iter_mut().try_for_each(|(_, moments)| moments.load(archive, Self::ITEMS))?;
        if let Some((moments, _)) = &mut self.returns
            && archive.contains(Self::RETURNS)
        {
            moments.load(archive, Self::RETURNS)?;
        }
        self.rescale();
        Ok(())
    }
}
