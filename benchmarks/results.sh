#!/usr/bin/env bash
# Every built-in env by every algorithm that applies, in runs/results/report.html. Run again, it
# resumes. Arguments go to each `rlg bench`; RLG names a binary with Burn, in place of building one.
set -euo pipefail

if [ -z "${RLG:-}" ]; then
    manifest="$(dirname "$0")/../Cargo.toml"
    rlg=(cargo run --quiet --release --features flex --manifest-path "$manifest" --)
else
    rlg=("$RLG")
fi
out=runs/results
bench=("${rlg[@]}" bench --seeds 5 "$@")
generic=ppo,dqn,sac-discrete

"${bench[@]}" --out $out/grid --env grid-ieee13,grid-ieee34,grid-ieee123 --algo $generic
"${bench[@]}" --out $out/cluster --env cluster --algo $generic
"${bench[@]}" --out $out/jobs --env cluster-jobs --algo ppo --reward cost
"${bench[@]}" --out $out/topology --env topology-case14,topology-case5 --algo $generic,smaac
"${bench[@]}" --out $out/classic --env cartpole,acrobot,mountain-car --algo $generic
"${bench[@]}" --out $out/pendulum --env pendulum --algo ppo,sac,td3
"${rlg[@]}" report $out/{grid,cluster,jobs,topology,classic,pendulum} --out $out
