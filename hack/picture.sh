#!/usr/bin/env bash
# Prints the README's picture, from what plan and status really print. Run it inside hack/playground.sh.
set -euo pipefail

root=$(dirname "$0")/..
mkdir main branch
job() { sed "s/name: orders/name: $1/; $2" "$root/examples/streaming.yaml"; }
for name in orders payments stock; do job "$name" "" >"main/$name.yaml"; done
job orders 's/maxWorkers: 10/maxWorkers: 20/' >branch/orders.yaml
job payments 's/1.4.0/1.5.0/' >branch/payments.yaml

{
  kubectl apply -f main
  kubectl patch dfj payments --type merge -p '{"spec":{"health":{"maxSystemLag":"5m","for":"1s"}}}'
  kubectl wait dfj --all --for=condition=Ready
  curl --fail --silent -X PATCH "$EMULATOR/emulator/jobs/$(kubectl get dfj payments -o jsonpath='{.status.jobID}')" \
    -d '{"readings": {"lag": "25m"}}'
  kubectl wait dfj/payments --for=condition=Healthy=False
} >/dev/null

{
  echo '$ dataflow-operator plan main/ branch/'
  dataflow-operator plan main/ branch/
  printf '\n$ kubectl dataflow status\n'
  CLICOLOR_FORCE=1 kubectl dataflow status
} | python3 "$root/hack/terminal_svg.py"
