#!/usr/bin/env bash
# Unpacks the first release from Git, and prints its folder. With --build, builds it and prints its binary instead.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
commit=37d72ea
folder=$root/target/first-release

if [[ ! -e $folder/Cargo.toml ]]; then
  mkdir -p "$folder"
  git -C "$root" archive "$commit" | tar -x -C "$folder"
fi
if [[ ${1:-} == --build ]]; then
  cargo build --locked --manifest-path "$folder/Cargo.toml" --target-dir "$folder/target" >&2
  echo "$folder/target/debug/dataflow-operator"
else
  echo "$folder"
fi
