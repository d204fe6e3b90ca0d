#!/bin/sh
# The demo and the tests run on bubblewrap, which needs no daemon and no image.
set -eu
command -v bwrap >/dev/null || "$(dirname "$0")/system-install.sh" bubblewrap
