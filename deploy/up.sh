#!/bin/bash
# Usage: up.sh REPO [OPTIONS OF `uni-gate init`]
# Starts the Compose stack for REPO. The first time, it makes the state and prints the tokens.
set -euo pipefail

fail() {
    echo "$1" >&2
    exit 1
}

[ -n "${1:-}" ] || fail "Name the repository: make up REPO=/path/to/it"
repo=$(realpath -m -- "${1/#\~\//$HOME/}")
[ -d "$repo/.git" ] || [ -d "$repo/objects" ] ||
    fail "$repo has no .git folder. Name a bare repository, or the top folder of a clone, not a linked worktree."
docker compose version >/dev/null 2>&1 || fail "Docker Compose is missing. Install Docker with its compose plugin."
engine=$(docker context inspect --format '{{.Endpoints.docker.Host}}')
socket=${engine#unix://}
[ -S "$socket" ] || fail "No Docker engine runs on this machine at $engine. Start one, or set DOCKER_HOST."

id=$(printf %s "$repo" | sha256sum | cut -c 1-12)
home=${XDG_STATE_HOME:-$HOME/.local/state}/uni-gate/compose-$id
[[ $repo$home$socket != *[\'\\$'\n']* ]] || fail "Compose cannot take a path with a quote, a backslash or a newline. Rename it."
owner=$(stat -c %u:%g "$repo")
install -d -m 700 -o "${owner%:*}" "$home" || fail "Run this as the owner of $repo, or as root."

# With these in .env, plain `docker compose` works too. Any other lines there stay.
cd "$(dirname "$0")/.."
umask 077
touch .env
sed -i -E -e '/^UNI_(REPO|HOME|OWNER|SOCKET|SOCKET_GROUP)=/d' -e '$a\' .env
cat >>.env <<VARIABLES
UNI_REPO='$repo'
UNI_HOME='$home'
UNI_OWNER=$owner
UNI_SOCKET='$socket'
UNI_SOCKET_GROUP=$(stat -L -c %g "$socket")
VARIABLES

run() { docker compose --progress quiet run --rm --no-deps --no-tty control-plane "$@"; }

docker compose build
if [ ! -e "$home/state/public-key.pem" ]; then
    run uni-gate init --sandbox docker "${@:2}"
elif [ $# -gt 1 ]; then
    echo "The gate is set up already, so only [branch] in its config counts, and not: ${*:2}" >&2
fi
if [ ! -s "$home/metrics-token" ]; then
    token=$(run uni-gate token add prometheus --role metrics --json)
    # Prometheus reads it as a user of its own. The folder keeps everyone else out.
    python3 -c 'import json, sys; print(json.load(sys.stdin)["token"])' <<<"$token" >"$home/metrics-token"
    chmod 644 "$home/metrics-token"
fi
docker compose up --detach --wait

cat <<SUMMARY
Console:    http://$(docker compose port control-plane 8095)/
Public MCP: http://$(docker compose port public 8096)/mcp
Config:     $home/state/config.toml
SUMMARY
