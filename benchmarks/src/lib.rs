//! Many rlg runs: suites, statistics, reports and sweeps.
