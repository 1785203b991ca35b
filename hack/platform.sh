#!/usr/bin/env bash
# Prints this machine's platform as the files of a release name it, such as linux-amd64.
set -euo pipefail

echo "$(uname -s)-$(uname -m)" | tr '[:upper:]' '[:lower:]' | sed 's/x86_64/amd64/; s/aarch64/arm64/'
