//! The topology envs, through the registry.

mod common;
mod episodes;
mod folders;
mod game;
mod generator;
mod reference;
mod shaping;
mod teaching;
