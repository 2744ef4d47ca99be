//! RolloutBuffer replay that stores each observation once.
//!
//! Each env has a ring of slots. A slot holds an observation and its mask, and usually the
//! transition that left from it, which reached the next slot. A slot without a transition ends a
//! run of them: it is the last observation of a truncated or failed episode, or the newest of all.

mod priorities;

use bytemuck::{cast_slice, cast_slice_mut};
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Archive, Error, Result, Status, Tensor, require};

use crate::memory::Allowance;
use crate::table::{row, row_mut};
use crate::{ActionLayout, Normalizer, RolloutBuffer};
use priorities::Priorities;

const MAX_GIB: f64 = 16.0;
const KEYS: &str = "`algo.buffer_size`";

// A slot is words: these three, the action, the mask's bits, and the observation.
const KIND: usize = 0;
const REWARD: usize = 1;
const DISCOUNT: usize = 2;
const ACTION: usize = 3;

// The kinds of slot.
const NO_TRANSITION: u32 = 0;
const CONTINUES: u32 = 1;
const TERMINATES: u32 = 2;

/// Sampled transitions, as row-major tables.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Batch {
    /// What each decision was shown, scaled for the networks.
    pub observations: Vec<f32>,
    /// What it was allowed; empty if the env has no mask.
    pub masks: Vec<bool>,
    /// What it chose.
    pub actions: Vec<f32>,
    /// Discounted and summed over the steps that the row spans.
    pub rewards: Vec<f32>,
    /// The weight of the next observation's value: 0 after a termination.
    pub discounts: Vec<f32>,
    /// What those steps reached.
    pub next_observations: Vec<f32>,
    /// The mask there.
    pub next_masks: Vec<bool>,
    /// Each row's weight in the loss, which corrects for prioritised sampling.
    pub weights: Vec<f32>,
}

impl Batch {
    /// A row's reward plus the discounted value of what follows, which is not even computed after a
    /// termination: zero times an infinite value would be NaN.
    #[inline]
    pub fn target(&self, row: usize, next_value: impl FnOnce() -> f32) -> f32 {
        let discount = self.discounts[row];
        self.rewards[row] + if discount == 0.0 { 0.0 } else { discount * next_value() }
    }
}

struct Ring {
    /// Grows into its reserved room, so that unfilled slots take no memory.
    words: Vec<u32>,
    /// The slot that the next transition leaves from.
    head: usize,
    /// Whether that slot already holds its observation, which the last transition reached.
    open: bool,
}

/// Where a transition lies in a [`ReplayBuffer`]: an env, and a slot of its ring.
pub type ReplayIndex = (usize, usize);

/// The latest transitions, to be sampled uniformly or by priority.
pub struct ReplayBuffer {
    layout: ActionLayout,
    rings: Vec<Ring>,
    slots: usize,
    mask_at: usize,
    observation_at: usize,
    width: usize,
    /// The most slots that any ring has filled.
    longest: usize,
    transitions: usize,
    priorities: Option<Priorities>,
    bytes: f64,
}

impl ReplayBuffer {
    /// Room for `capacity` transitions. With an `exponent`, they are sampled by priority.
    pub fn new(
        layout: &ActionLayout,
        n_envs: usize,
        capacity: usize,
        exponent: Option<f32>,
    ) -> Result<Self> {
        let slots = capacity.div_ceil(n_envs).saturating_add(1);
        let mask_at = ACTION + layout.action_len;
        let observation_at = mask_at + layout.mask_len.div_ceil(32);
        let width = observation_at + layout.inputs;
        let slot_bytes = 4 * width + exponent.map_or(0, |_| Priorities::BYTES_PER_LEAF);
        let bytes = slots as f64 * (n_envs * slot_bytes) as f64;
        let room = Allowance::new(KEYS, bytes, MAX_GIB)?;
        let ring = |_| Ok(Ring { words: room.reserve(slots * width)?, head: 0, open: false });
        Ok(Self {
            layout: layout.clone(),
            rings: (0..n_envs).map(ring).collect::<Result<_>>()?,
            slots,
            mask_at,
            observation_at,
            width,
            longest: 0,
            transitions: 0,
            priorities: exponent.map(|e| Priorities::new(room, n_envs * slots, e)).transpose()?,
            bytes,
        })
    }

    /// The memory that it takes when it is full.
    pub fn bytes(&self) -> f64 {
        self.bytes
    }

    /// Whether it holds no transition.
    pub fn is_empty(&self) -> bool {
        self.transitions == 0
    }

    /// Stores one vector step.
    pub fn push(&mut self, from: &RolloutBuffer, step: usize) {
        let ActionLayout { inputs, mask_len, action_len, .. } = self.layout;
        for (env, at) in from.rows(step).enumerate() {
            let status = from.statuses[at];
            if status == Status::Failed {
                self.cut_episode(env);
                continue;
            }
            if !self.rings[env].open {
                self.write(
                    env,
                    row(&from.observations, at, inputs),
                    row(&from.masks, at, mask_len),
                );
            }
            let head = self.rings[env].head;
            let slot = row_mut(&mut self.rings[env].words, head, self.width);
            slot[KIND] = if status == Status::Terminated { TERMINATES } else { CONTINUES };
            (slot[REWARD], slot[DISCOUNT]) =
                (from.rewards[at].to_bits(), from.discounts[at].to_bits());
            let is_discrete = !self.layout.branches.is_empty();
            for (word, &x) in slot[ACTION..].iter_mut().zip(row(&from.actions, at, action_len)) {
                *word = if is_discrete { x as u32 } else { x.to_bits() };
            }
            self.transitions += 1;
            if let Some(priorities) = &mut self.priorities {
                priorities.set_to_highest(env * self.slots + head);
            }

            self.rings[env].head = self.after(head);
            self.rings[env].open = status != Status::Terminated;
            if self.rings[env].open {
                let mask = row(&from.next_masks, at, mask_len);
                self.write(env, row(&from.next_observations, at, inputs), mask);
            }
            if status == Status::Truncated {
                self.cut_episode(env);
            }
        }
    }

    /// Keeps the env's newest observation as the last of its episode.
    pub fn cut_episode(&mut self, env: usize) {
        if std::mem::take(&mut self.rings[env].open) {
            self.rings[env].head = self.after(self.rings[env].head);
        }
    }

    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.slots { 0 } else { slot + 1 }
    }

    /// Puts an observation at the head of a ring, in place of the oldest transition.
    fn write(&mut self, env: usize, observation: &[f32], mask: &[bool]) {
        let Ring { words, head, .. } = &mut self.rings[env];
        words.resize(words.len().max((*head + 1) * self.width), 0);
        self.longest = self.longest.max(*head + 1);
        let slot = row_mut(words, *head, self.width);
        if std::mem::replace(&mut slot[KIND], NO_TRANSITION) != NO_TRANSITION {
            self.transitions -= 1;
            self.priorities.iter_mut().for_each(|all| all.set(env * self.slots + *head, 0.0));
        }
        for (word, bits) in slot[self.mask_at..].iter_mut().zip(mask.chunks(32)) {
            *word = bits.iter().rev().fold(0, |word, &allowed| word << 1 | u32::from(allowed));
        }
        slot[self.observation_at..].copy_from_slice(cast_slice(observation));
    }

    fn slot(&self, (env, slot): ReplayIndex) -> &[u32] {
        row(&self.rings[env].words, slot, self.width)
    }

    /// Whether a transition lies there.
    pub fn holds_transition(&self, (env, slot): ReplayIndex) -> bool {
        self.rings[env].words.get(slot * self.width + KIND).is_some_and(|&k| k != NO_TRANSITION)
    }

    /// Draws a transition; there must be one.
    pub fn draw(&self, stream: &mut Stream) -> ReplayIndex {
        if let Some(priorities) = &self.priorities {
            let leaf = priorities.draw(stream);
            return (leaf / self.slots, leaf % self.slots);
        }
        loop {
            let n_envs = self.rings.len();
            let env = if n_envs == 1 { 0 } else { stream.random_range(0..n_envs) };
            let index = (env, stream.random_range(0..self.longest));
            if self.holds_transition(index) {
                return index;
            }
        }
    }

    /// Reads these transitions, each extended over up to `n_steps` of its episode, and scales them.
    pub fn read(
        &self,
        indices: &[ReplayIndex],
        n_steps: usize,
        scaler: &Normalizer,
        batch: &mut Batch,
    ) {
        let (ActionLayout { inputs, mask_len, action_len, .. }, rows) =
            (&self.layout, indices.len());
        for (observations, masks) in [
            (&mut batch.observations, &mut batch.masks),
            (&mut batch.next_observations, &mut batch.next_masks),
        ] {
            observations.resize(rows * inputs, 0.0);
            masks.resize(rows * mask_len, true);
        }
        let is_discrete = !self.layout.branches.is_empty();
        batch.actions.clear();
        batch.rewards.clear();
        batch.discounts.clear();
        for (index, &(env, mut at)) in indices.iter().enumerate() {
            let mut slot = self.slot((env, at));
            self.read_percept(slot, index, &mut batch.observations, &mut batch.masks);
            let action = slot[ACTION..][..*action_len].iter();
            batch
                .actions
                .extend(action.map(|&x| if is_discrete { x as f32 } else { f32::from_bits(x) }));
            let (mut reward, mut discount) = (0.0, 1.0);
            for _ in 0..n_steps {
                reward += discount * scaler.scale_reward(f32::from_bits(slot[REWARD]).into());
                if slot[KIND] == TERMINATES {
                    discount = 0.0;
                    break;
                }
                discount *= f32::from_bits(slot[DISCOUNT]);
                at = self.after(at);
                slot = self.slot((env, at));
                if slot[KIND] == NO_TRANSITION {
                    break;
                }
            }
            batch.rewards.push(reward);
            batch.discounts.push(discount);
            // After a termination this is the observation before it, which is valid and unused.
            self.read_percept(slot, index, &mut batch.next_observations, &mut batch.next_masks);
        }
        scaler.scale_observations(&mut batch.observations);
        scaler.scale_observations(&mut batch.next_observations);
    }

    #[inline]
    fn read_percept(
        &self,
        slot: &[u32],
        index: usize,
        observations: &mut [f32],
        masks: &mut [bool],
    ) {
        let observation = row_mut(observations, index, self.layout.inputs);
        cast_slice_mut(observation).copy_from_slice(&slot[self.observation_at..]);
        for (bit, allowed) in row_mut(masks, index, self.layout.mask_len).iter_mut().enumerate() {
            *allowed = slot[self.mask_at + bit / 32] >> (bit % 32) & 1 == 1;
        }
    }

    /// The weights (N·P)^-β of these transitions, over the largest; all 1 without priorities.
    pub fn weigh(&self, indices: &[ReplayIndex], beta: f32, weights: &mut Vec<f32>) {
        let Some(priorities) = &self.priorities else { return weights.resize(indices.len(), 1.0) };
        weights.clear();
        weights.extend(indices.iter().map(|(env, slot)| priorities.get(env * self.slots + slot)));
        let least = weights.iter().copied().fold(f32::INFINITY, f32::min);
        weights.iter_mut().for_each(|weight| *weight = (least / *weight).powf(beta));
    }

    /// Gives these transitions the priorities that follow from the sizes of their TD errors.
    pub fn prioritize(&mut self, indices: &[ReplayIndex], errors: &[f32]) {
        let Some(priorities) = &mut self.priorities else { return };
        for ((env, slot), &error) in indices.iter().zip(errors) {
            priorities.set_by_error(env * self.slots + slot, error);
        }
    }

    /// The filled slots alone.
    pub fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.put("shape", &(self.rings.len(), self.slots, self.width))?;
        // One block, which the allocator gives back to the system. It would keep one for each ring.
        let rings: Vec<&[u8]> = self.rings.iter().map(|ring| cast_slice(&ring.words)).collect();
        state.insert("slots", Tensor::Bytes(rings.concat()));
        for (env, ring) in self.rings.iter().enumerate() {
            let filled = ring.words.len() / self.width;
            state.put(&format!("{env}.ring"), &(filled, ring.head, ring.open))?;
            if let Some(priorities) = &self.priorities {
                let leaves = (0..filled).map(|slot| priorities.get(env * self.slots + slot));
                state.put_f32(&format!("{env}.priorities"), &[filled], leaves.collect::<Vec<_>>());
            }
        }
        self.priorities.iter().try_for_each(|all| state.put("highest_priority", &all.highest))?;
        Ok(state)
    }

    /// Continues from what [`save`](Self::save) gave.
    pub fn restore(&mut self, state: &Archive) -> Result<()> {
        require!(
            state.get::<(usize, usize, usize)>("shape")?
                == (self.rings.len(), self.slots, self.width),
            "the saved replay is for another task, `algo.buffer_size` or `algo.n_envs`"
        );
        (self.longest, self.transitions) = (0, 0);
        let mut slots = state.tensor("slots")?.as_bytes();
        for env in 0..self.rings.len() {
            let (filled, head, open): (usize, _, _) = state.get(&format!("{env}.ring"))?;
            let ring = &mut self.rings[env];
            (ring.head, ring.open) = (head, open);
            let fits = filled <= self.slots && ring.head < self.slots;
            let bytes = fits.then(|| slots.split_off(..4 * self.width * filled)).flatten();
            let bytes = bytes.ok_or_else(|| Error::input("the saved replay is damaged"))?;
            ring.words.resize(filled * self.width, 0);
            cast_slice_mut(&mut ring.words).copy_from_slice(bytes);
            let sound = ring.head + usize::from(ring.open) <= filled
                && (0..filled).all(|slot| self.is_sound((env, slot), filled));
            require!(sound, "the saved replay is damaged");
            self.longest = self.longest.max(filled);
            self.transitions += (0..filled).filter(|&at| self.holds_transition((env, at))).count();
            if let Some(priorities) = &mut self.priorities {
                let leaves = state.f32(&format!("{env}.priorities"), &[filled])?;
                let all = leaves.iter().copied().chain(std::iter::repeat(0.0));
                priorities.replace(env * self.slots, all.take(self.slots));
            }
        }
        if let Some(priorities) = &mut self.priorities {
            priorities.highest = state.get("highest_priority")?;
            priorities.add_up();
        }
        Ok(())
    }

    fn is_sound(&self, index: ReplayIndex, filled: usize) -> bool {
        let slot = self.slot(index);
        let mut choices = slot[ACTION..].iter().zip(&self.layout.branches);
        choices.all(|(&choice, branch)| (choice as usize) < branch.len())
            && match slot[KIND] {
                CONTINUES => self.after(index.1) < filled,
                kind => kind == TERMINATES || kind == NO_TRANSITION,
            }
    }
}
