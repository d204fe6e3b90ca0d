#!/bin/bash
# Usage: base-system.sh PACKAGE,PACKAGE... >TAR
# A small Debian system from this machine's own apt sources, so that tests need no image registry.
set -euo pipefail
shopt -s nullglob

mmdebstrap --quiet --variant=essential --include="$1" --format=tar \
    --dpkgopt='path-exclude=/usr/share/'{doc,info,locale,man}'/*' \
    "$(. /etc/os-release && echo "$VERSION_CODENAME")" - \
    /etc/apt/sources.lis[t] /etc/apt/sources.list.d/*.{list,sources}
