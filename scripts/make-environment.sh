#!/bin/sh
# Makes .venv from the lock file. Where uv is missing, it goes into .bootstrap first.
set -eu
echo "Setting up .venv."
uv=uv
if ! uv --version >/dev/null 2>&1; then
  uv=.bootstrap/bin/uv
  # Debian and Ubuntu ship Python without the means to make an environment.
  python3 -c 'import ensurepip' 2>/dev/null || "$(dirname "$0")/system-install.sh" python3-venv
  python3 -m venv .bootstrap
  .bootstrap/bin/pip install --quiet --disable-pip-version-check uv
fi
$uv sync --quiet --frozen --inexact --compile-bytecode
.venv/bin/python -m compileall -q control_plane public_mcp sandbox_worker schemas
