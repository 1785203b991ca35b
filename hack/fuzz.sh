#!/usr/bin/env bash
# Runs each fuzz target for FUZZ_SECONDS, in a process of its own that may take 256 MiB.
set -euo pipefail
cd "$(dirname "$0")/.."

binary=$(cargo test --locked --config profile.dev.package.dataflow-operator.opt-level=2 --lib --no-run 2>&1 |
  tee /dev/stderr | sed -n 's/.*Executable .*(\(.*\))$/\1/p')
export FUZZ_SECONDS=${FUZZ_SECONDS:-600} SEED=${SEED:-$(date +%s)000000}
echo "Fuzzing for $FUZZ_SECONDS seconds from SEED=$SEED."
ulimit -d $((256 * 1024))
# An input on which a reader never returns would otherwise hold the run for ever.
printf '%s\n' manifests shell options durations |
  xargs -P 4 -I TARGET timeout $((FUZZ_SECONDS + 60)) "$binary" --exact fuzz::TARGET --nocapture
