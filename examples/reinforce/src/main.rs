//! A new algorithm on Burn's autodiff, with every `rlg` command: train, resume, eval, bench, sweep.
//!
//! ```sh
//! cargo run --release -p reinforce -- train --env cartpole --algo reinforce --steps 100k
//! ```

mod reinforce;

fn main() -> std::process::ExitCode {
    rlgrid::main()
}
