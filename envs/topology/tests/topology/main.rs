//! The topology envs, through the registry.

mod common;
mod competition;
mod episodes;
mod folders;
mod game;
mod generator;
mod opf;
mod provenance;
mod recorded;
mod reference;
mod settings;
mod shaping;
mod teaching;
