#!/bin/bash
# Usage: eval "$(wheel-base.sh)", after engine.sh and `make setup`
# Builds have no network on the test engine, so images/Dockerfile gets a base that holds the wheels.
set -euo pipefail
cd "$(dirname "$0")/.."
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT

version=$(docker run --rm "$UNI_GATE_SANDBOX__BASE_IMAGE" python3 -c 'import sys; print(*sys.version_info[:2], sep=".")')
download() { python3 -m pip download -qq --only-binary :all: --python-version "$version" -d "$context/wheels" "$@"; }
{
    .venv/bin/uv export --quiet --frozen --no-dev --all-extras --no-emit-project -o "$context/locked.txt"
    download --no-deps -r "$context/locked.txt"
    download uv hatchling
    docker build --quiet --tag uni-test-base:wheels --file - "$context" <<DOCKERFILE
FROM $UNI_GATE_SANDBOX__BASE_IMAGE
RUN dpkg --purge git
COPY wheels /wheels
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
DOCKERFILE
} >&2

echo "export UNI_TEST_WHEEL_BASE=uni-test-base:wheels"
