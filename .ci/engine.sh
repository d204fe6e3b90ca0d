#!/bin/bash
# Usage: eval "$(engine.sh DIR)", after install.sh
# Starts a Docker engine with no route out, gives it a base image, and prints what tests need.
set -euo pipefail
ci=$(dirname "$0")
dir=$(realpath -m "$1")
export DOCKER_HOST=unix://$dir/docker.sock

"$ci/isolate.sh" "$dir" dockerd --host "$DOCKER_HOST" --data-root "$dir/data" --storage-driver overlay2
"$ci/await.sh" "$dir" docker info
"$ci/base-system.sh" git,bash "$UNI_TEST_IMAGE_PYTHON" | docker import - uni-test-base:git >&2

cat <<EXPORTS
export DOCKER_HOST=$DOCKER_HOST
export UNI_GATE_SANDBOX__BASE_IMAGE=uni-test-base:git
export UNI_TEST_ENGINE_NETNS=/proc/$(cat "$dir/pid")/ns/net
EXPORTS
