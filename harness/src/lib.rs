//! One rlg run: configuration, training, checkpoints, logs and evaluation.
