//! Classic control and probe environments for rlg.
