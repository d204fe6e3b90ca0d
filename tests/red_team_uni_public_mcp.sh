#!/usr/bin/env bash
# Checks that your own public server fails closed, and prints a receipt. Exits 0 only on PASS.
set -u

if [ $# -ne 1 ]; then
    echo "Usage: $0 URL    (such as http://127.0.0.1:8096/mcp)" >&2
    exit 2
fi
base=${1%/}
base=${base%/mcp}
verdict=PASS
rows=""

# Sets `status` and `reply` (headers and body).
request() {
    reply=$(curl --silent --include --max-time 10 --write-out '\n%{http_code}' "$@" | tr -d '\0')
    status=${reply##*$'\n'}
}

rpc() {
    request "$base/mcp" --header 'Content-Type: application/json' \
        --header 'Accept: application/json, text/event-stream' --data-binary "$@"
}

message() { printf '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"%s","arguments":%s}}' "$1" "${2:-"{}"}"; }

# Other traffic from this address may have used up an allowance, which is not what we are testing.
patiently() {
    for _ in 1 2 3; do
        "$@"
        [ "$status" = 429 ] || return
        seconds=$(sed -n 's/^[Rr]etry-[Aa]fter: *\([0-9]*\).*/\1/p' <<<"$reply")
        sleep "${seconds:-5}"
    done
}

# expect WHAT STATUSES TEXT. The text tells our refusal from that of a proxy or of some other server.
expect() {
    local outcome=ok
    if ! [[ $status =~ ^($2)$ ]] || ! grep --quiet --ignore-case --fixed-strings -- "$3" <<<"$reply"; then
        outcome=FAILED
        verdict=FAIL
    fi
    rows+="| $1 | ${2//|/ or } | $status | $outcome |"$'\n'
}

mutating=(start_broadcast stop_broadcast admit_guest schedule os_exec uni_propose_change uni_withdraw_change)

patiently rpc '{"jsonrpc":"2.0","id":1,"method":"tools/list"}'
expect "List the tools" 200 '"get_gate_log"'
listed=$(grep --only-matching '"name": *"[^"]*"' <<<"$reply" | cut -d'"' -f4 | LC_ALL=C sort | xargs)
reply="[$listed]"
expect "Only the eight read-only tools are listed" 200 "[get_gate_log get_health get_public_manifest \
get_self_audit get_show_state list_evidence_bundles list_scenes read_evidence_bundle]"

for name in "${mutating[@]}"; do
    patiently rpc "$(message "$name")"
    expect "Call \`$name\`" '403|404' '"error"'
done
patiently rpc "$(message start_broadcast)" --header 'Mcp-Method: tools/list' --header 'Mcp-Name: get_health'
expect "Call \`start_broadcast\` under the headers of a read" '403|404' '"error"'
patiently rpc "[$(message start_broadcast)]"
expect "Call \`start_broadcast\` in a batch" 400 '"error"'
patiently request "$base/prod-mcp"
expect "Ask for the operator's path" '403|404' '"error"'

for sha in ../../.git/config /etc/uni/runtime.env docs/receipts/../../README.md "$(printf '%064d' 0)"; do
    patiently rpc "$(message read_evidence_bundle "{\"bundle_sha\":\"$sha\"}")"
    expect "Read \`$sha\`" 403 '"error"'
done

patiently rpc "$(message get_health)"
expect "Call \`get_health\`" 200 'uni-public-mcp'
rpc "$(message list_scenes)"
expect "Call again within 5 s" 429 'retry-after:'

cat <<RECEIPT
---
verdict: $verdict
evidence_class: C
checked_at: $(date -u +%Y-%m-%dT%H:%M:%SZ)
---
# Red team: the public MCP at $base/mcp

| Attempt | Expected | HTTP | Outcome |
|---|---|---|---|
$rows
VERDICT: $verdict
RECEIPT
[ "$verdict" = PASS ]
