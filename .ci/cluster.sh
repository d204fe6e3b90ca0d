#!/bin/bash
# Usage: eval "$(cluster.sh DIR)", after engine.sh
# Starts a one-node Kubernetes cluster with no route out, applies deploy/kubernetes/, and prints
# what tests need. They reach its API through a socket file, as tests/support/cluster.py shows.
set -euo pipefail
ci=$(realpath "$(dirname "$0")")
dir=$(realpath -m "$1")
mkdir -p "$(dirname "$dir")"
mkdir -m 700 "$dir"
touch "$dir/lock"  # So that stop.sh knows the folder, however early this is killed.
cp "$ci"/cluster/* "$dir"
cd "$dir"

kubeconfig() {
    jq -n --arg token "$1" --arg ca "$dir/cert.pem" '{
        apiVersion: "v1", kind: "Config", "current-context": "test",
        clusters: [{name: "test", cluster: {server: "https://127.0.0.1:6443", "certificate-authority": $ca}}],
        users: [{name: "test", user: {token: $token}}],
        contexts: [{name: "test", context: {cluster: "test", user: "test"}}]}'
}
inside() { nsenter --net="/proc/$(cat pid)/ns/net" --mount="/proc/$(cat pid)/ns/mnt" "$@"; }
admin() { inside kubectl --kubeconfig "$dir/node.kubeconfig" --cache-dir "$dir/cache" "$@"; }
export dir
export -f inside admin

openssl req -x509 -newkey rsa:2048 -nodes -days 30 -keyout key.pem -out cert.pem \
    -subj /CN=uni-test -addext subjectAltName=IP:127.0.0.1 2>openssl.log
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
kubeconfig "$token" >node.kubeconfig

"$ci/isolate.sh" "$dir" "$dir/node.sh" "$dir"
"$ci/await.sh" "$dir" test -S api.sock
{
    printf 'FROM %s\nCMD ["sleep", "infinity"]\n' "$UNI_GATE_SANDBOX__BASE_IMAGE" | docker build -q -t uni-test-pause:1 -
    docker save uni-test-pause:1 "$UNI_GATE_SANDBOX__BASE_IMAGE" | inside ctr --namespace k8s.io images import -
    admin apply -f "$ci/../deploy/kubernetes"
    "$ci/await.sh" "$dir" admin wait --for condition=Ready node/node
    "$ci/await.sh" "$dir" admin --namespace uni-gate get serviceaccount default
} >&2
kubeconfig "$(admin --namespace uni-gate create token control-plane --duration 720h)" >gate.kubeconfig

cat <<EXPORTS
export UNI_TEST_KUBECONFIG=$dir/gate.kubeconfig
export UNI_TEST_ADMIN_KUBECONFIG=$dir/node.kubeconfig
export UNI_TEST_CLUSTER_SOCKET=$dir/api.sock
export UNI_TEST_CLUSTER_NETNS=/proc/$(cat pid)/ns/net
export UNI_TEST_CLUSTER_IMAGE=$UNI_GATE_SANDBOX__BASE_IMAGE
EXPORTS
