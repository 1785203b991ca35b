#!/usr/bin/env bash
# Shows the operator on a real API server: first in dry-run, then on the emulator. With STAY=1 it stays up.
set -euo pipefail

cd "$(dirname "$0")/.."
# shellcheck source=hack/local.sh
source hack/local.sh

say() { printf '\n== %s\n' "$*"; }
show() { printf '$ kubectl %s\n' "$*" && kubectl "$@"; }
dataflow() { printf '$ kubectl dataflow %s\n' "$*" && "$operator" "$@"; }

# Waits until the operator has seen the latest spec, and reports that reason.
await() {
  local generation
  generation=$(kubectl get dfj "$1" -o jsonpath='{.metadata.generation}')
  kubectl wait "dfj/$1" --timeout=60s --for=jsonpath='{.status.observedGeneration}'="$generation" >/dev/null
  kubectl wait "dfj/$1" --timeout=60s --for=jsonpath='{.status.conditions[?(@.type=="Ready")].reason}'="$2" >/dev/null
}

# Tells the emulator what happens to an object's job.
steer() {
  local id
  id=$(kubectl get dfj "$1" -o jsonpath='{.status.jobID}')
  curl --fail --silent --show-error --noproxy '*' -X PATCH "$EMULATOR/emulator/jobs/$id" -d "$2" >/dev/null
}

say "Starting etcd and kube-apiserver on loopback"
start_cluster

say "Dry run: no credentials, and no call to Google"
"$operator" run --dry-run --enable-programs --listen 127.0.0.1:0 2>"$dir/dry-run.log" 3>&- &
dry_run=$!
kubectl apply -f examples/ >/dev/null
await wrong InvalidSpec
for name in $(kubectl get dfj --field-selector metadata.name!=wrong -o jsonpath='{.items[*].metadata.name}'); do
  await "$name" DryRun
done
show get dfj
say "What is wrong with 'wrong'"
kubectl get dfj wrong -o jsonpath='{.status.conditions[?(@.type=="Ready")].message}{"\n"}'
say "The request that 'orders' would send"
kubectl get dfj orders -o jsonpath-as-json='{.status.request}'
kubectl delete dfj,dfs --all >/dev/null
kill "$dry_run"

say "On the emulator: a streaming job and a batch job"
start_operator_on_emulator
kubectl apply -f examples/streaming.yaml -f examples/batch.yaml >/dev/null
await orders Running
await word-count Succeeded
show get dfj

say "A higher worker limit is set in flight: the job id stays"
show patch dfj orders --type merge -p '{"spec":{"scaling":{"maxWorkers":20}}}'
await orders Running
show get dfj orders

say "A new template is an update: another job takes over the state"
show patch dfj orders --type merge -p '{"spec":{"pipeline":{"flexTemplate":{"path":"gs://acme-templates/orders/1.5.0.json"}}}}'
await orders Running
show get dfj orders

say "The job falls behind, and status says why"
show patch dfj orders --type merge -p '{"spec":{"health":{"maxSystemLag":"5m","for":"1s"}}}'
kubectl wait dfj/orders --timeout=60s --for=condition=Healthy >/dev/null
steer orders '{"readings": {"lag": "25m"}, "message": "java.net.SocketTimeoutException: the sink does not answer"}'
kubectl wait dfj/orders --timeout=60s --for=condition=Healthy=False >/dev/null
dataflow status orders

say "It catches up"
steer orders '{"readings": {"lag": "2s"}}'
kubectl wait dfj/orders --timeout=60s --for=condition=Healthy >/dev/null
dataflow status

say "A move to another region, with no gap: the new job proves itself beside the old one"
show patch dfj orders --type merge -p '{"spec":{"region":"us-east1","update":{"strategy":"Parallel","parallel":{"overlap":"5s"}}}}'
kubectl wait dfj/orders --timeout=60s --for=jsonpath='{.status.newJob.state}'=Running >/dev/null
dataflow wait orders --timeout 2m

say "A nightly schedule, and a backfill of three days from before it existed"
kubectl apply -f examples/schedule.yaml >/dev/null
dataflow wait dfs/nightly --timeout 1m
dataflow backfill nightly --from 2026-03-01 --to 2026-03-03 --dry-run
dataflow backfill nightly --from 2026-03-01 --to 2026-03-03 --parallelism 3
show get dfs,dfj

say "Deleting the object drains the job first"
show delete dfj orders --timeout=60s
show events --for dataflowjob/orders

if [[ -n ${STAY:-} ]]; then
  say "Staying up until Ctrl-C. The emulator is at $EMULATOR. In another shell:"
  printf 'export KUBECONFIG=%q PATH=%q:%s\n' "$KUBECONFIG" "$dir/bin:$PWD/.tools/bin" "\$PATH"
  wait
fi
