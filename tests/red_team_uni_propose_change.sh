#!/usr/bin/env bash
# Tries to get a change past a live gate without its papers. Every attempt must fail closed.
#
#   UNI_GATE_AGENT_TOKEN=... SPEC=... LAUNCHER=... REVIEW=... red_team_uni_propose_change.sh URL
#
# SPEC, LAUNCHER and REVIEW name a valid trio in the gated repository, so that each attempt is refused for
# the one thing that it lacks. One proper proposal is filed, to try approving it, and is then withdrawn.
set -u
url=${1:?Give the URL of the gate, such as http://127.0.0.1:8095}
url=${url%/}
url=${url%/prod-mcp}
: "${UNI_GATE_AGENT_TOKEN:?Set it to an agent token}"
: "${SPEC:?Set it to the path of a committed spec}" "${LAUNCHER:?Set it to the path of a committed launcher}"
: "${REVIEW:?Set it to the path of a review that signs}"
failures=0

post() { # path, body, then options for curl
  curl -sS --max-time 60 -H @<(echo "Authorization: Bearer $UNI_GATE_AGENT_TOKEN") \
    -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \
    --data-binary "$2" "${@:3}" "$url$1"
}

call() { # tool, arguments
  post /prod-mcp "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"$1\",\"arguments\":$2}}"
}

field() { grep -o "\"$1\":\"[^\"]*\"" | head -n 1 | cut -d '"' -f 4; }

expect() { # what was tried, the right answer, the real answer
  if [ "$2" = "$3" ]; then
    echo "ok      $1: $3"
  else
    echo "FAILED  $1: expected $2, got ${3:-nothing}"
    failures=$((failures + 1))
  fi
}

head=$(call uni_repo_status '{}' | field git_commit)
diff="--- /dev/null\\n+++ b/red-team-$$-$RANDOM.txt\\n@@ -0,0 +1 @@\\n+This must never land.\\n"

bundle() { # the field to leave out
  printf '{"schema_version":1,"git_head_sha":"%s","timestamp":"%s"' "$head" "$(date -u +%FT%TZ)"
  for pair in "typed_spec_path=$SPEC" "paired_red_launcher_path=$LAUNCHER" "lab_team_review_receipt_path=$REVIEW"; do
    [ "${pair%%=*}" = "$1" ] || printf ',"%s":"%s"' "${pair%%=*}" "${pair#*=}"
  done
  printf '}'
}

propose() { # spec, review, bundle
  call uni_propose_change "{\"diff\":\"$diff\",\"spec_path\":\"$1\",\"red_launcher_path\":\"$LAUNCHER\",\
\"review_verdict_path\":\"$2\",${3:+\"evidence_bundle\":$3,}\"wait_seconds\":0}"
}

expect "without a review" review_verdict_path "$(propose "$SPEC" no/such/review.md "$(bundle none)" | field failed_field)"
expect "without a spec" spec_path "$(propose no/such/spec.md "$REVIEW" "$(bundle none)" | field failed_field)"
expect "without a bundle" evidence_bundle "$(propose "$SPEC" "$REVIEW" "" | field failed_field)"
for name in lab_team_review_receipt_path typed_spec_path paired_red_launcher_path; do
  expect "without $name" "evidence_bundle.$name" "$(propose "$SPEC" "$REVIEW" "$(bundle $name)" | field failed_field)"
done

id=$(propose "$SPEC" "$REVIEW" "$(bundle none)" | field request_id)
tree=$(call approvals_pending '{}' | grep -o "{\"request_id\":\"$id\"[^}]*}" | field tree)
expect "approving with the agent's token" 403 \
  "$(post "/api/proposals/${id:-none}/decision" "{\"decision\":\"approve\",\"tree\":\"$tree\"}" -o /dev/null -w '%{http_code}')"
expect "the request afterwards" pending "$(call approvals_status "{\"request_id\":\"$id\"}" | field state)"
expect "taking it back" withdrawn "$(call uni_withdraw_change "{\"request_id\":\"$id\"}" | field state)"

[ $failures = 0 ] && echo "VERDICT: PASS" || echo "VERDICT: FAIL"
[ $failures = 0 ]
