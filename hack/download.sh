#!/usr/bin/env bash
# Downloads this machine's binary from a release, checks its sum, and puts it in a folder. The GitHub Action runs this.
set -euo pipefail

url=${1:?usage: hack/download.sh RELEASE_URL FOLDER} folder=${2:?usage: hack/download.sh RELEASE_URL FOLDER}
archive=dataflow-operator-$("$(dirname "$0")/platform.sh").tar.gz
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for file in "$archive" SHA256SUMS; do
  curl --fail --silent --show-error --location --retry 3 --output "$work/$file" "$url/$file"
done
sum=$(cd "$work" && if command -v sha256sum >/dev/null; then sha256sum "$archive"; else shasum -a 256 "$archive"; fi)
if ! grep --quiet --fixed-strings --line-regexp "$sum" "$work/SHA256SUMS"; then
  echo "$archive does not have the sum that SHA256SUMS gives for it." >&2
  exit 1
fi
mkdir -p "$folder"
tar -xzf "$work/$archive" -C "$folder" dataflow-operator
