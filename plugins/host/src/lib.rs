//! Loads rlg plugins into a registry.
