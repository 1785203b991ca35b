#!/usr/bin/env bash
# Prints the version. It stands in Cargo.toml, and everything else is written from that.
set -euo pipefail

sed -n 's/^version = "\(.*\)"$/\1/p' "$(dirname "$0")/../Cargo.toml"
