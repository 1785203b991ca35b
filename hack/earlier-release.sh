#!/usr/bin/env bash
# Unpacks an earlier release from Git, and prints its folder. With --build, builds it and prints its binary instead.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
commit=${1:?usage: hack/earlier-release.sh COMMIT [--build]}
folder=$root/target/releases/$commit

if [[ ! -d $folder ]]; then
  mkdir -p "$root/target/releases"
  # Tests run side by side, so the folder appears only when it is whole.
  unpacked=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$unpacked"' EXIT
  mkdir "$unpacked/$commit"
  git -C "$root" archive "$commit" | tar -x -C "$unpacked/$commit"
  mv "$unpacked/$commit" "$root/target/releases/" 2>/dev/null || test -d "$folder"
fi
if [[ ${2:-} == --build ]]; then
  cargo build --locked --manifest-path "$folder/Cargo.toml" --target-dir "$folder/target" >&2
  echo "$folder/target/debug/dataflow-operator"
else
  echo "$folder"
fi
