#!/bin/bash
# Usage: base-system.sh PACKAGE,PACKAGE... FOLDER >TAR
# A small Debian system from this machine's own apt sources, so that tests need no image registry.
# FOLDER becomes its /usr/local.
set -euo pipefail
shopt -s nullglob

mmdebstrap --quiet --variant=essential --include="$1" --format=tar \
    --customize-hook='rm -r "$1"/usr/local/*' --customize-hook="sync-in $2 /usr/local" \
    --dpkgopt='path-exclude=/usr/share/'{doc,info,locale,man}'/*' \
    "$(. /etc/os-release && echo "$VERSION_CODENAME")" - \
    /etc/apt/sources.lis[t] /etc/apt/sources.list.d/*.{list,sources}
