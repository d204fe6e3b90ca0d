#!/bin/bash
# Usage: isolate.sh DIR COMMAND...
# Starts COMMAND, detached, in network, mount and process namespaces of its own. They have no
# names, so its children, mounts and interfaces all go when it does, however it ends.
set -euo pipefail
dir=$1
shift

mkdir -p "$dir"
exec 9>"$dir/lock"  # Held for as long as anything in there lives.
flock --nonblock 9 || { echo "$dir is in use. Stop it with .ci/stop.sh." >&2; exit 1; }

setsid unshare --net --mount --uts --pid --fork --mount-proc --kill-child \
    bash -ec 'mount -t tmpfs tmpfs /run; ip link set lo up; "$@" & wait $!' - "$@" \
    </dev/null >"$dir/log" 2>&1 &
echo $! >"$dir/pid"
