#!/usr/bin/env bash
# Writes SHA256SUMS for the files of a release.
set -euo pipefail

cd "${1:?usage: hack/checksums.sh FOLDER}"
rm -f SHA256SUMS*
sums=$(sha256sum -- *)
echo "$sums" >SHA256SUMS
