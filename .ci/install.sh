#!/bin/bash
# Usage: eval "$(install.sh)"
# Installs what the tests need and this Debian machine lacks, and prints where it is.
set -euo pipefail
home=/opt/uni-gate-ci
tools=$home/tools

packages=(
    bubblewrap chromium containerd containernetworking-plugins curl docker.io elixir etcd-server
    fonts-dejavu-core gcc git iproute2 iptables jq libc6-dev make maven mmdebstrap openssl prometheus
    python3-venv socat tmux
)
packages+=(brz mercurial quilt subversion) # They write the diffs that tests/diffs reads.
command -v npx >/dev/null || packages+=(nodejs npm)

{
    if [ "$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" != installed ]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${packages[@]}"
    fi
    if ! [ -x $tools/bin/docker-compose -a -x $tools/bin/kubelet -a -x $tools/bin/kubectl ]; then
        rm -rf $tools
        micromamba create -q -y -p $tools -c conda-forge \
            'docker-compose=5' 'kubernetes-server=1.34' 'kubernetes-client=1.34'
    fi
    mkdir -p $home/docker/cli-plugins
    ln -sf $tools/bin/docker-compose $home/docker/cli-plugins/
} >&2

cat <<EXPORTS
export PATH=$tools/bin:\$PATH
export DOCKER_CONFIG=$home/docker
EXPORTS
