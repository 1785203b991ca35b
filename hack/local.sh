# shellcheck shell=bash
# Starts a real API server and the emulator on loopback, for the script that sources this. They end when it does.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
dir=$(mktemp -d)
operator=$(realpath "${CARGO_TARGET_DIR:-$root/target}/debug/dataflow-operator")
mkdir "$dir/bin"
ln -s "$operator" "$dir/bin/dataflow-operator"
ln -s "$operator" "$dir/bin/kubectl-dataflow"
export PATH=$dir/bin:$root/.tools/bin:$PATH KUBECONFIG=$dir/cluster/kubeconfig
# shellcheck disable=SC2046
trap 'kill $(jobs -p) 2>/dev/null; exec 3>&-; wait 2>/dev/null; rm -rf "$dir"' EXIT

start_cluster() {
  mkfifo "$dir/commands" "$dir/answers"
  "$root/hack/cluster.sh" "$dir/cluster" <"$dir/commands" >"$dir/answers" &
  cluster_process=$!
  exec 3>"$dir/commands"
  read -r _ <"$dir/answers"
  kubectl apply --server-side -f "$root/crds/" >/dev/null
  kubectl wait --for=condition=Established crd --all >/dev/null
}

# Kills the operator, the API server and etcd, and deletes etcd's data. The emulator runs on.
lose_cluster() {
  kill -9 "$operator_process"
  wait "$operator_process" 2>/dev/null || true
  exec 3>&-
  wait "$cluster_process" || true
  rm "$dir/commands" "$dir/answers"
}

# The operator and the commands find the emulator through the variables that this exports.
start_operator_on_emulator() {
  local address emulator
  "$operator" emulator --listen 127.0.0.1:0 2>"$dir/emulator.log" 3>&- &
  emulator=$!
  until address=$(grep -o '127\.0\.0\.1:[0-9]*' "$dir/emulator.log" 2>/dev/null); do kill -0 "$emulator" && sleep 0.1; done
  export DATAFLOW_OPERATOR_DATAFLOW_ENDPOINT=http://$address DATAFLOW_OPERATOR_ANONYMOUS=true
  export DATAFLOW_OPERATOR_INSTALLATION_ID=local EMULATOR=http://$address no_proxy=127.0.0.1
  start_operator
}

start_operator() {
  "$operator" run --poll-interval 500ms --deletion-grace 1s --settle-time 200ms --monitoring-interval 500ms --listen 127.0.0.1:0 2>>"$dir/operator.log" 3>&- &
  operator_process=$!
}
