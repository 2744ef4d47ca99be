//! Fast reinforcement learning for infrastructure control: the rlg binary and its library.
