#!/bin/sh
# Usage: up.sh REPO [OPTIONS OF `uni-gate init`]
# Starts the Compose stack for REPO. The first time, it makes the state and prints the tokens.
# It keeps to POSIX's shell and tools, and python3, so that it runs on macOS too.
set -eu

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

[ -n "${1:-}" ] || fail "Name the repository: make up REPO=/path/to/it"
repo=$1
shift
case $repo in "~/"*) repo=$HOME/${repo#??} ;; esac
[ -d "$repo/.git" ] || [ -d "$repo/objects" ] ||
    fail "$repo has no .git folder. Name a bare repository, or the top folder of a clone, not a linked worktree."
repo=$(CDPATH='' cd -P -- "$repo" && pwd -P)
docker compose version >/dev/null 2>&1 || fail "Docker Compose is missing. Install Docker with its compose plugin."
engine=$(docker context inspect --format '{{.Endpoints.docker.Host}}')
socket=${engine#unix://}
{ [ -S "$socket" ] && system=$(docker info --format '{{.OperatingSystem}}'); } ||
    fail "No Docker engine runs on this machine at $engine. Start one, or set DOCKER_HOST."
# An engine in a virtual machine can mount only the socket that it has there.
if [ "$system" = "Docker Desktop" ] || [ "$(uname -s)" != Linux ]; then
    socket=/var/run/docker.sock
fi

id=$(printf %s "$repo" | python3 -I -c 'import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest()[:12])')
home=${XDG_STATE_HOME:-$HOME/.local/state}/uni-gate/compose-$id
newline='
'
case $repo$home$socket in *\'* | *\\* | *"$newline"*)
    fail "Compose cannot take a path with a quote, a backslash or a newline. Rename it." ;;
esac
owner=$(ls -dn "$repo" | awk '{ print $3 ":" $4 }')
{ mkdir -p "$home" && chown "${owner%:*}" "$home" && chmod 700 "$home"; } ||
    fail "Run this as the owner of $repo, or as root."

run() { docker compose --progress quiet run --rm --no-deps --no-tty control-plane "$@"; }

cd "$(dirname "$0")/.."
export UNI_REPO="$repo" UNI_HOME="$home" UNI_OWNER="$owner" UNI_SOCKET="$socket" UNI_SOCKET_GROUP=0
docker compose build
# As a container sees it, which on Docker Desktop is not as this machine does.
UNI_SOCKET_GROUP=$(run stat -L -c %g /var/run/docker.sock)

# With these in .env, plain `docker compose` works too. Any other lines there stay.
umask 077
touch .env
others=$(awk '!/^UNI_(REPO|HOME|OWNER|SOCKET|SOCKET_GROUP)=/' .env)
cat >.env <<VARIABLES
${others:+$others$newline}UNI_REPO='$repo'
UNI_HOME='$home'
UNI_OWNER=$owner
UNI_SOCKET='$socket'
UNI_SOCKET_GROUP=$UNI_SOCKET_GROUP
VARIABLES

if [ ! -e "$home/state/public-key.pem" ]; then
    run uni-gate init --sandbox docker "$@"
elif [ $# -gt 0 ]; then
    printf '%s\n' "The gate is set up already, so only [branch] in its config counts, and not: $*" >&2
fi
if [ ! -s "$home/metrics-token" ]; then
    token=$(run uni-gate token add prometheus --role metrics --json)
    # Prometheus reads it as a user of its own. The folder keeps everyone else out.
    printf %s "$token" | python3 -I -c 'import json, sys; print(json.load(sys.stdin)["token"])' >"$home/metrics-token"
    chmod 644 "$home/metrics-token"
fi
docker compose up --detach --wait

cat <<SUMMARY
Console:    http://$(docker compose port control-plane 8095)/
Public MCP: http://$(docker compose port public 8096)/mcp
Config:     $home/state/config.toml
SUMMARY
