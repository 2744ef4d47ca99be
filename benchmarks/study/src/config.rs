//! Configurations as plain JSON, for comparing and showing them.

pub use rlgrid_harness::internal::{differences, flatten, hash_text as sha256, normalised, show};
