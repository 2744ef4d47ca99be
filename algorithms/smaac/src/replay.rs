//! Transitions from one goal to the next.

use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Archive, Result, require};
use serde::{Deserialize, Serialize};

use crate::config::{Discounting, SmaacConfig};
use crate::wiring::{State, Substation};

const LIMIT_GIB: usize = 32;

/// A transition whose next goal has not come yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pending {
    observation: Vec<f32>,
    action: Vec<f32>,
    sum: f64,
    discounted_sum: f64,
    discount: f64,
}

impl Pending {
    pub fn new(observation: &[f32], action: &[f32]) -> Self {
        Self {
            observation: observation.to_vec(),
            action: action.to_vec(),
            sum: 0.0,
            discounted_sum: 0.0,
            discount: 1.0,
        }
    }

    /// Makes its goal for a substation the busbars that it has.
    pub fn keep_busbars(&mut self, substation: &Substation, state: &State) {
        let busbars = &state.busbars[substation.positions.clone()][1..];
        let goal = self.action.iter_mut().skip(substation.goals.start).zip(busbars);
        for (number, &busbar) in goal.filter(|(_, busbar)| **busbar > 0.0) {
            *number = if busbar == 2.0 { 1.0 } else { -1.0 };
        }
    }

    pub fn extend(&mut self, reward: f64, discount: f64) {
        self.sum += reward;
        self.discounted_sum += self.discount * reward;
        self.discount *= discount;
    }

    /// Its reward, and the weight of the next state's value. Only a blackout is terminal.
    fn reward_and_discount(&self, config: &SmaacConfig, terminal: bool) -> [f32; 2] {
        let (reward, discount) = match config.discounting {
            Discounting::Transition => {
                (self.sum.clamp(config.reward_range[0], config.reward_range[1]), config.gamma)
            }
            Discounting::Duration => (self.discounted_sum, self.discount),
        };
        [reward as f32, if terminal { 0.0 } else { discount as f32 }]
    }
}

/// Sampled transitions, field by field.
#[derive(Default)]
pub(crate) struct Batch {
    pub observations: Vec<f32>,
    pub next_observations: Vec<f32>,
    pub actions: Vec<f32>,
    pub rewards: Vec<f32>,
    pub discounts: Vec<f32>,
}

/// A ring of rows: observation, next observation, action, reward, discount.
pub(crate) struct Replay {
    rows: Vec<f32>,
    observation_len: usize,
    row_len: usize,
    capacity: usize,
    next: usize,
}

impl Replay {
    pub fn new(capacity: usize, observation_len: usize, action_len: usize) -> Result<Self> {
        let row_len = 2 * observation_len + action_len + 2;
        require!(
            capacity * row_len * size_of::<f32>() <= LIMIT_GIB << 30,
            "`algo.buffer_size` would take more than the limit of {LIMIT_GIB} GiB"
        );
        let bytes = (capacity * row_len * size_of::<f32>()) as f64;
        rlgrid_parts::require_memory("`algo.buffer_size`, with a checkpoint's copy,", 2.0 * bytes)?;
        Ok(Self { rows: Vec::new(), observation_len, row_len, capacity, next: 0 })
    }

    pub fn len(&self) -> usize {
        self.rows.len() / self.row_len
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.next = 0;
    }

    pub fn push(
        &mut self,
        config: &SmaacConfig,
        pending: &Pending,
        next_observation: &[f32],
        terminal: bool,
    ) {
        let row = [
            &pending.observation,
            next_observation,
            &pending.action,
            &pending.reward_and_discount(config, terminal),
        ]
        .concat();
        if self.next == self.len() {
            self.rows.extend(row);
        } else {
            self.rows[self.next * self.row_len..][..self.row_len].copy_from_slice(&row);
        }
        self.next = (self.next + 1) % self.capacity;
    }

    pub fn sample(&self, size: usize, stream: &mut Stream) -> Batch {
        let mut batch = Batch::default();
        for _ in 0..size {
            let row =
                &self.rows[stream.random_range(0..self.len()) * self.row_len..][..self.row_len];
            let (observation, row) = row.split_at(self.observation_len);
            let (next_observation, row) = row.split_at(self.observation_len);
            let (action, worth) = row.split_at(row.len() - 2);
            batch.observations.extend_from_slice(observation);
            batch.next_observations.extend_from_slice(next_observation);
            batch.actions.extend_from_slice(action);
            batch.rewards.push(worth[0]);
            batch.discounts.push(worth[1]);
        }
        batch
    }

    pub fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.put_f32("rows", &[self.len(), self.row_len], self.rows.clone());
        state.put("position", &(self.len(), self.next))?;
        Ok(state)
    }

    pub fn restore(&mut self, state: &Archive) -> Result<()> {
        let (len, next): (usize, usize) = state.get("position")?;
        require!(
            len <= self.capacity && next <= len,
            "the saved replay is larger than `algo.buffer_size`"
        );
        self.rows = state.f32("rows", &[len, self.row_len])?.to_vec();
        self.next = next % self.capacity;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_that_is_given_up_becomes_the_busbars_that_were_kept() {
        let substation = Substation { id: 1, positions: 2..6, goals: 1..4 };
        let state = State {
            busbars: &[1.0, 1.0, 1.0, 2.0, 1.0, -1.0],
            rho: &[],
            line_cooldowns: &[],
            substation_cooldowns: &[],
            next_maintenance: &[],
            danger: true,
        };
        let mut pending = Pending::new(&[], &[0.5, -0.6, 0.7, 0.8]);
        pending.keep_busbars(&substation, &state);
        assert_eq!(pending.action, [0.5, 1.0, -1.0, 0.8]);
    }

    #[test]
    fn only_a_buffer_past_the_limit_is_refused_for_it() {
        // Rows of 4 KiB. A machine may well lack the memory for the one that is within the limit.
        let error = |rows| Replay::new(rows, 500, 22).err().map(|error| error.to_string());
        assert!(error(8 << 20).is_none_or(|error| error.contains("may use only")));
        assert!(error((8 << 20) + 1).unwrap().contains("limit of 32 GiB"));
    }

    #[test]
    fn the_two_discountings_sum_the_same_steps_their_own_way() {
        let mut pending = Pending::new(&[], &[]);
        [8.0, 4.0, 4.0].into_iter().for_each(|reward| pending.extend(reward, 0.5));
        let config =
            |discounting| SmaacConfig { gamma: 0.5, discounting, ..SmaacConfig::default() };
        assert_eq!(
            pending.reward_and_discount(&config(Discounting::Transition), false),
            [10.0, 0.5]
        );
        assert_eq!(
            pending.reward_and_discount(&config(Discounting::Duration), false),
            [11.0, 0.125]
        );
        assert_eq!(pending.reward_and_discount(&config(Discounting::Duration), true), [11.0, 0.0]);
    }
}
