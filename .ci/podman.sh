#!/bin/bash
# Usage: eval "$(podman.sh DIR)", after install.sh and engine.sh
# Starts Podman's Docker API with no route out, gives it the engine's base image, and prints what tests need.
set -euo pipefail
ci=$(dirname "$0")
dir=$(realpath -m "$1")
socket=unix://$dir/podman.sock

"$ci/isolate.sh" "$dir" "$ci/podman-service.sh" "$dir" "$socket"
"$ci/await.sh" "$dir" docker --host "$socket" info
docker save "$UNI_GATE_SANDBOX__BASE_IMAGE" | docker --host "$socket" load >&2

echo "export UNI_TEST_PODMAN=$socket"
