#!/bin/bash
# Usage: podman-service.sh DIR SOCKET
# podman.sh runs this inside isolate.sh; never run it outside.
set -euo pipefail
export HOME=$1 PATH=$UNI_TEST_NEWEST/bin:$PATH CONTAINERS_CONF_OVERRIDE=$1/containers.conf

# Podman keeps a cache and its locks in these, wherever its store is.
mount -t tmpfs tmpfs /var/lib
mount -t tmpfs tmpfs /dev/shm
install -D -t ~/.config/containers "$UNI_TEST_NEWEST/etc/containers/policy.json"
# Its default limits are above the hard ones, which even root may not raise on some machines.
cat >"$CONTAINERS_CONF_OVERRIDE" <<CONFIG
[containers]
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=$(ulimit -Hu | sed s/unlimited/-1/)"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
CONFIG

exec podman --root "$1/data" --storage-driver overlay system service --time 0 "$2"
