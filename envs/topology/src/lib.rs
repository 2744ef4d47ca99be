//! Transmission topology control, as an rlg environment.
