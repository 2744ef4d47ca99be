//! Price-aware cluster scheduling, as an rlg environment.
