#!/bin/bash
# Usage: eval "$(install.sh [DIR])"
# Installs what the tests need and this Debian machine lacks, and prints where it is.
set -euo pipefail
home=${1:-/opt/uni-gate-ci}

from_debian=(
    bubblewrap chromium containerd containernetworking-plugins curl docker.io elixir etcd-server
    fonts-dejavu-core gcc git iproute2 iptables jq libc6-dev make maven mmdebstrap openssl prometheus
    python3-venv socat tmux
)
from_debian+=(brz mercurial quilt subversion) # They write the diffs that tests/diffs reads.
from_debian+=(firefox-esr nginx-light)        # For the console.
from_debian+=(                                # For the recipes.
    cargo default-jdk-headless golang-go gotestsum junit4 libmaven-compiler-plugin-java
    libmaven-resources-plugin-java libsurefire-java
)
# From conda-forge, and put on PATH.
tools=(cosign=3 docker-compose=5 kubernetes-client=1.34 kubernetes-server=1.34)
[[ $(node --version 2>&1) = v26.* ]] || tools+=(nodejs=26)
# From conda-forge, and kept off PATH, where they would hide the system's git.
newest=(git=2 podman=5)
# For /usr/local in the test image, which is where the public Python images have theirs.
image_python=(--relocate-prefix /usr/local python=3.15 pip)

# Usage: from_conda DIR PACKAGE...
from_conda() {
    local dir=$1
    shift
    [ "$(cat "$dir/asked-for" 2>/dev/null)" != "$*" ] || return 0
    rm -rf "$dir"
    micromamba create -q -y -p "$dir" -c conda-forge "$@"
    echo "$*" >"$dir/asked-for"
}

{
    if [ "$(dpkg-query -W -f '${db:Status-Status}\n' "${from_debian[@]}" 2>&1 | sort -u)" != installed ]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${from_debian[@]}"
    fi
    from_conda "$home/tools" "${tools[@]}"
    from_conda "$home/newest" "${newest[@]}"
    from_conda "$home/python" "${image_python[@]}"
    mkdir -p "$home/docker/cli-plugins"
    ln -sf "$home/tools/bin/docker-compose" "$home/docker/cli-plugins/"
} >&2

cat <<EXPORTS
export PATH=$home/tools/bin:\$PATH
export DOCKER_CONFIG=$home/docker
export UNI_TEST_IMAGE_PYTHON=$home/python
export UNI_TEST_NEWEST=$home/newest
EXPORTS
