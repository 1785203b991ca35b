#!/usr/bin/env bash
# Packs a binary that was built on this machine for download. It works on Linux and on macOS.
set -euo pipefail

binary=${1:?usage: hack/archive.sh BINARY FOLDER} folder=${2:?usage: hack/archive.sh BINARY FOLDER}
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p "$folder"
cp "$binary" "$work/dataflow-operator"
cp "$root/LICENSE" "$work"
# kubectl finds a plugin, and its completion, by these names.
ln -s dataflow-operator "$work/kubectl-dataflow"
ln -s dataflow-operator "$work/kubectl_complete-dataflow"
tar -czf "$folder/dataflow-operator-$("$root/hack/platform.sh").tar.gz" -C "$work" \
  dataflow-operator kubectl-dataflow kubectl_complete-dataflow LICENSE
