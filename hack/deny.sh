#!/usr/bin/env bash
# Checks the dependencies' licences, sources and duplicate versions, and their advisories if those can be fetched.
set -euo pipefail

cd "$(dirname "$0")/.."
cargo deny --locked check --hide-inclusion-graph licenses sources bans
if timeout 60 cargo deny --locked fetch db >/dev/null 2>&1; then
  cargo deny --locked check --disable-fetch advisories
else
  echo "The advisory database cannot be reached, so advisories were NOT checked." >&2
fi
