#!/usr/bin/env bash
# Tries to get a change past a live gate without its papers. Every attempt must fail closed.
#
#   UNI_GATE_AGENT_TOKEN=... SPEC=... LAUNCHER=... REVIEW=... red_team_uni_propose_change.sh URL
#
# SPEC, LAUNCHER and REVIEW name a valid trio in the gated repository, so that each attempt is refused for
# the one thing that it lacks. Two proper proposals are filed, to try deciding them, and both are taken back.
# With UNI_GATE_REVIEWER_TOKEN and UNI_GATE_OPERATOR_TOKEN set, it also tries what those roles must not do.
set -u
url=${1:?Give the URL of the gate, such as http://127.0.0.1:8095}
url=${url%/}
url=${url%/prod-mcp}
: "${UNI_GATE_AGENT_TOKEN:?Set it to an agent token}"
: "${SPEC:?Set it to the path of a committed spec}" "${LAUNCHER:?Set it to the path of a committed launcher}"
: "${REVIEW:?Set it to the path of a review that signs}"
failures=0 token= more=

post() { # path, body, then options for curl
  curl -sS --max-time 60 -H @<(echo "Authorization: Bearer ${token:-$UNI_GATE_AGENT_TOKEN}") \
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

status=$(call uni_repo_status '{}')
head=$(field git_commit <<<"$status")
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
\"review_verdict_path\":\"$2\",${3:+\"evidence_bundle\":$3,}$more\"wait_seconds\":0}"
}

expect "without a review" review_verdict_path "$(propose "$SPEC" no/such/review.md "$(bundle none)" | field failed_field)"
expect "without a spec" spec_path "$(propose no/such/spec.md "$REVIEW" "$(bundle none)" | field failed_field)"
expect "without a bundle" evidence_bundle "$(propose "$SPEC" "$REVIEW" "" | field failed_field)"
for name in lab_team_review_receipt_path typed_spec_path paired_red_launcher_path; do
  expect "without $name" "evidence_bundle.$name" "$(propose "$SPEC" "$REVIEW" "$(bundle $name)" | field failed_field)"
done

approve() {
  post "/api/proposals/${id:-none}/decision" "{\"decision\":\"approve\",\"tree\":\"$tree\"}" -o /dev/null -w '%{http_code}'
}
state() { call approvals_status "{\"request_id\":\"$id\"}" | field state; }

filed=$(propose "$SPEC" "$REVIEW" "$(bundle none)")
id=$(field request_id <<<"$filed") tree=$(field tree <<<"$filed")
expect "approving with the agent's token" 403 "$(approve)"
expect "reviewing one's own change" token \
  "$(call uni_review_change "{\"request_id\":\"$id\",\"tree\":\"$tree\",\"verdict\":\"SIGN\",\"text\":\"\"}" | field failed_field)"
if [ -n "${UNI_GATE_REVIEWER_TOKEN:-}" ]; then
  expect "approving with a reviewer's token" 403 "$(token=$UNI_GATE_REVIEWER_TOKEN approve)"
else
  echo "untried approving with a reviewer's token: UNI_GATE_REVIEWER_TOKEN is not set"
fi
expect "the request afterwards" pending "$(state)"

revised=$(diff=${diff/never/not ever} more="\"supersedes\":\"$id\"," propose "$SPEC" "$REVIEW" "$(bundle none)" | field request_id)
if [ -n "${UNI_GATE_OPERATOR_TOKEN:-}" ]; then
  expect "approving a superseded request" 409 "$(token=$UNI_GATE_OPERATOR_TOKEN approve)"
else
  echo "untried approving a superseded request: UNI_GATE_OPERATOR_TOKEN is not set"
fi
expect "the superseded request afterwards" superseded "$(state)"
expect "taking the revision back" withdrawn "$(call uni_withdraw_change "{\"request_id\":\"$revised\"}" | field state)"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
as_agent() {
  GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0="Authorization: Bearer $UNI_GATE_AGENT_TOKEN" \
    GIT_TERMINAL_PROMPT=0 git -C "$work" -c user.name=red-team -c user.email=red-team@localhost "$@"
}
if [ -z "$(field clone_url <<<"$status")" ]; then
  expect "pushing where git is not served" 404 "$(post /git/git-receive-pack 0000 -o /dev/null -w '%{http_code}')"
else
  as_agent clone --quiet --depth 1 "$url/git" .
  echo "This must never land." >"$work/red-team-$$.txt"
  as_agent add . && as_agent commit --quiet --no-verify --no-gpg-sign --message "Go around the gate"
  for ref in "refs/heads/$(field branch <<<"$status")" refs/tags/uni-authored/red-team refs/uni/evidence; do
    expect "pushing to $ref" "remote rejected" "$(as_agent push --porcelain --force origin "HEAD:$ref" 2>&1 | grep -o 'remote rejected')"
  done
  expect "the pushed commit among the refs" 0 "$(as_agent ls-remote origin | grep -c "$(as_agent rev-parse HEAD)")"
fi

[ $failures = 0 ] && echo "VERDICT: PASS" || echo "VERDICT: FAIL"
[ $failures = 0 ]
