#!/bin/bash
# Usage: node.sh DIR
# The processes of a one-node cluster. cluster.sh runs this inside isolate.sh; never run it outside.
set -euo pipefail
cd "$1"

mkdir lib logs
mount --bind lib /var/lib
mount --bind logs /var/log
mount --make-rshared /
# The kubelet insists on these kernel settings. Plain files stand in, so the machine keeps its own.
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1 vm/panic_on_oom=0 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    stand_in=$(mktemp -p /run)
    echo "${setting#*=}" >"$stand_in"
    mount --bind "$stand_in" "/proc/sys/${setting%=*}"
done
ip link add pods address 02:00:00:00:00:01 type bridge
ip address add 10.88.0.1/24 dev pods
ip link set pods up

start() { "$@" >"$1.log" 2>&1 & }
client=(--kubeconfig node.kubeconfig --leader-elect=false --secure-port 0)

start containerd --config containerd.toml
start etcd --data-dir /run/etcd
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address 10.88.0.1 \
    --service-cluster-ip-range 10.89.0.0/24 --authorization-mode RBAC --token-auth-file tokens.csv \
    --tls-cert-file cert.pem --tls-private-key-file key.pem --kubelet-preferred-address-types InternalIP \
    --service-account-issuer uni-test --service-account-key-file key.pem \
    --service-account-signing-key-file key.pem
until kubectl --kubeconfig node.kubeconfig get --raw /readyz; do sleep 0.5; done
start kube-controller-manager "${client[@]}" --root-ca-file cert.pem
start kube-scheduler "${client[@]}"
start kubelet --kubeconfig node.kubeconfig --config kubelet.yaml --hostname-override node --node-ip 10.88.0.1
start socat UNIX-LISTEN:api.sock,fork,backlog=128 TCP:127.0.0.1:6443,nodelay
wait -n
