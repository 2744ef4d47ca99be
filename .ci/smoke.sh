# Tries an installed rlg in an empty folder, on any system: the main job with a small budget, a
# resume, and a newly generated plugin. Usage: bash .ci/smoke.sh PATH_TO_RLG
# shellcheck shell=bash
set -euo pipefail

rlg="$(cd "$(dirname "$1")" && pwd)/$(basename "$1")"
scratch=$(mktemp -d)
trap 'cd / && rm -rf "$scratch"' EXIT
cd "$scratch"
unset CARGO_TARGET_DIR RLG_PLUGIN_PATH

"$rlg" -q bench --env grid-ieee34 --algo ppo --seeds 1 --steps 256 --episodes 1 --baselines droop \
    --set algo.n_envs=8 --set algo.n_steps=32 --set algo.batch_size=64 --out main
test -s main/report.html
"$rlg" -q train --env cartpole --algo dqn --steps 200 --out run
"$rlg" -q train --resume run --steps 400

"$rlg" plugin new tank --kind env
(cd tank && cargo build --quiet --release)
"$rlg" check --plugin tank/target/release --env tank
"$rlg" -q train --plugin tank/target/release --env tank --algo dqn --steps 200 --out tank-run
