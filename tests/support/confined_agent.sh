#!/bin/bash
# An agent that has only an address, a token, git and curl. It says what it hears, a line at a time.
set -euo pipefail
url=$1 token=$2
export HOME=$(mktemp -d) GIT_CONFIG_NOSYSTEM=1
trap 'rm -rf "$HOME"' EXIT
cd "$HOME"
git config --global user.name agent
git config --global user.email agent@example.invalid

call() {
    curl -sS -H "Authorization: Bearer $token" -H 'Accept: application/json, text/event-stream' \
        --json "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"$1\",\"arguments\":$2}}" \
        "$url/prod-mcp" | grep -o '{"jsonrpc".*"result".*'
}
push() { git push origin HEAD:refs/for/main/fruit 2>&1 | sed -n 's/^remote: Request \([0-9a-f]*\).*/\1/p'; }
await() { call approvals_status "{\"request_id\":\"$1\",\"wait_seconds\":100}"; }

git clone -q "${url/:\/\//://agent:$token@}/git" work
cd work
echo mouldy >>fruit.txt
git commit -qam "Add a fruit"
id=$(push)
await "$id"
offset=0
while [ "$offset" != null ]; do
    page=$(call uni_read_change "{\"request_id\":\"$id\",\"part\":\"stdout\",\"offset\":$offset}")
    echo "$page"
    offset=$(grep -o '"next_offset":[0-9nul]*' <<<"$page" | cut -d : -f 2)
done
sed -i s/mouldy/fresh/ fruit.txt
git commit -qa --amend --no-edit
id=$(push)
echo "$id"
await "$id"
git pull -q --rebase
git log -1 --format=%H
