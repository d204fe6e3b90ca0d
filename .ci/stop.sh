#!/bin/bash
# Usage: stop.sh DIR...
# Ends what isolate.sh started in each DIR, if it still runs, and deletes DIR.
set -euo pipefail

for dir in "$@"; do
    [ -e "$dir/lock" ] || continue
    # A free lock means that the process is gone, and that its number may be someone else's.
    flock --nonblock "$dir/lock" true || kill -KILL "$(cat "$dir/pid")"
    flock --wait 60 "$dir/lock" rm -rf --one-file-system "$dir"
done
