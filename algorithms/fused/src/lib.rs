//! The SIMD multilayer perceptron that rlg trains by default.
