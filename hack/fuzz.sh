#!/usr/bin/env bash
# Runs each fuzz target for FUZZ_SECONDS, in a process of its own that may take 256 MiB.
set -euo pipefail
cd "$(dirname "$0")/.."

binary=$(cargo test --locked --config hack/optimized.toml --lib --no-run 2>&1 |
  tee /dev/stderr | sed -n 's/.*Executable .*(\(.*\))$/\1/p')
export FUZZ_SECONDS=${FUZZ_SECONDS:-600} SEED=${SEED:-$(date +%s)000000}
export FUZZ_LOG=${CARGO_TARGET_DIR:-target}/fuzz
mkdir -p "$FUZZ_LOG"
echo "Fuzzing for $FUZZ_SECONDS seconds from SEED=$SEED. If a target dies, $FUZZ_LOG has its last seed."
ulimit -d $((256 * 1024))
# An input on which a reader never returns would otherwise hold the run for ever.
"$binary" --list fuzz:: | sed -n 's/: test$//p' |
  xargs -P 0 -I TARGET timeout $((FUZZ_SECONDS + 60)) "$binary" --exact TARGET --nocapture
