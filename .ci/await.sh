#!/bin/bash
# Usage: await.sh DIR COMMAND...
# Repeats COMMAND until it succeeds. After two minutes, shows the logs in DIR and fails.
set -euo pipefail
dir=$1
shift

until "$@" >"$dir/awaited.log" 2>&1; do
    if ((SECONDS > 120)); then
        echo "Gave up waiting for: $*" >&2
        tail -n 20 "$dir"/*log >&2
        exit 1
    fi
    sleep 0.5
done
