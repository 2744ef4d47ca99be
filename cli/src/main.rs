//! The `rlg` binary.

fn main() -> std::process::ExitCode {
    rlgrid::main()
}
