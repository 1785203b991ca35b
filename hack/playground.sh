#!/usr/bin/env bash
# Runs a shell, or the command that it is given, beside an API server, the emulator and the operator.
set -euo pipefail

# shellcheck source=hack/local.sh
source "$(dirname "$0")/local.sh"
start_cluster
start_operator_on_emulator
mkdir "$dir/work"
cd "$dir/work"
if (($#)); then
  "$@" 3>&-
else
  echo "The operator runs on the emulator, and logs to $dir/operator.log. Type exit to stop them and delete this folder."
  PS1='playground$ ' bash --norc 3>&- || true
fi
