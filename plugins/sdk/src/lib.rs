//! The C ABI of rlg plugins, and the macro that exports Rust code through it.
