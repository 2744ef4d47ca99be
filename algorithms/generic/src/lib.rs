//! PPO, DQN and SAC-discrete, written once over any env and any network.

pub mod network;
