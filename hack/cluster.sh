#!/usr/bin/env bash
# Runs etcd and kube-apiserver on loopback, with the admin's kubeconfig in DIR, until standard input ends.
# So the cluster goes with whoever started it, however that ends. It prints "ready" at first and after each command:
#   stop, start  kills the API server, or starts it again
#   restart      does both
#   controllers  starts kube-controller-manager, for garbage collection, namespaces and Jobs
#   snapshot     copies etcd's data
#   restore      puts etcd back to that copy, with Kubernetes stopped meanwhile
set -euo pipefail

dir=${1:?usage: hack/cluster.sh DIR}
PATH=$(cd "$(dirname "$0")/.." && pwd)/.tools/bin:$PATH
export KUBECONFIG=$dir/kubeconfig
# shellcheck disable=SC2046
trap 'kill -9 $(jobs -p) 2>/dev/null; wait 2>/dev/null; rm -rf "$dir"' EXIT
trap exit INT TERM PIPE

# Below the range that the system hands out by itself.
free_port() {
  local port
  while port=$((20000 + RANDOM % 12000)) && (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
  echo "$port"
}

# Fails if another cluster has taken one of its ports a moment before.
try_etcd() {
  local peer
  etcd=http://127.0.0.1:$(free_port) peer=http://127.0.0.1:$(free_port)
  rm -f "$dir/etcd.log"
  etcd --data-dir="$dir/etcd" --unsafe-no-fsync --listen-client-urls="$etcd" --advertise-client-urls="$etcd" \
    --listen-peer-urls="$peer" --initial-advertise-peer-urls="$peer" --initial-cluster="default=$peer" >"$dir/etcd.log" 2>&1 &
  etcd_process=$!
  until grep -qs 'ready to serve client requests' "$dir/etcd.log"; do
    kill -0 "$etcd_process" 2>/dev/null || return 1
    sleep 0.1
  done
}

start_etcd() {
  local tries=0
  until try_etcd; do ((++tries < 5)) || { tail "$dir/etcd.log" >&2 && exit 1; }; done
}

start_api_server() {
  # Its own serving key also signs service account tokens.
  kube-apiserver --etcd-servers="$etcd" --cert-dir="$dir" --secure-port="$port" \
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
    --service-account-key-file="$dir/apiserver.key" --service-account-signing-key-file="$dir/apiserver.key" \
    --service-account-issuer=https://127.0.0.1 --service-cluster-ip-range=127.77.0.0/16 \
    --token-auth-file="$dir/tokens" --authorization-mode=RBAC >>"$dir/apiserver.log" 2>&1 &
  api_server=$!
  until kubectl get --raw /readyz --request-timeout=5s >/dev/null 2>&1; do
    if ! kill -0 "$api_server" 2>/dev/null; then
      tail -n 20 "$dir/apiserver.log" "$dir/etcd.log" >&2
      exit 1
    fi
    sleep 0.3
  done
}

start_controllers() {
  kube-controller-manager --kubeconfig="$KUBECONFIG" --secure-port=0 --leader-elect=false \
    --controllers=namespace,garbagecollector,job,ttl-after-finished,serviceaccount,clusterrole-aggregation \
    >"$dir/controllers.log" 2>&1 &
  controllers=$!
}

stop() {
  kill -9 "$1"
  wait "$1" 2>/dev/null || true
}

mkdir -p "$dir"
chmod 700 "$dir"
controllers=
start_etcd
port=$(free_port)
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "$token,admin,admin,system:masters" >"$dir/tokens"
(umask 077 && cat >"$KUBECONFIG") <<EOF
apiVersion: v1
kind: Config
current-context: local
clusters: [{name: local, cluster: {server: "https://127.0.0.1:$port", certificate-authority: "$dir/apiserver.crt"}}]
users: [{name: user, user: {token: "$token"}}]
contexts: [{name: local, context: {cluster: local, user: user, namespace: default}}]
EOF
start_api_server
echo ready

while read -r command; do
  case $command in
    stop) stop "$api_server" ;;
    start) start_api_server ;;
    restart)
      stop "$api_server"
      start_api_server
      ;;
    controllers) start_controllers ;;
    snapshot)
      # A copy of a frozen etcd is what a crash would leave, and etcd starts from that.
      rm -rf "$dir/snapshot"
      kill -STOP "$etcd_process"
      cp -Rp "$dir/etcd" "$dir/snapshot"
      kill -CONT "$etcd_process"
      ;;
    restore)
      [[ -z $controllers ]] || stop "$controllers"
      stop "$api_server"
      stop "$etcd_process"
      rm -rf "$dir/etcd"
      cp -Rp "$dir/snapshot" "$dir/etcd"
      start_etcd
      start_api_server
      [[ -z $controllers ]] || start_controllers
      ;;
  esac
  echo ready
done
