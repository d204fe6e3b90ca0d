"""Sign-in and the guards around a decision, over plain HTTP."""

import uuid
from contextlib import contextmanager

import httpx2
import pytest

from tests.support.gate import new_file, running_gate

pytestmark = pytest.mark.xdist_group("console_access")


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    env = {"UNI_GATE_SERVER__URL": "https://gate.example"}
    with running_gate(tmp_path_factory.mktemp("console"), env=env) as gate:
        yield gate


@contextmanager
def visitor(gate, token=None):
    with httpx2.Client(base_url=gate.url, headers={"Origin": gate.url}, trust_env=False, timeout=60) as http:
        if token:
            answer = http.post("/sign-in", json={"token": token}).raise_for_status()
            http.headers["X-Session-Key"] = answer.json()["key"]
            http.headers["X-Operator"] = http.get("/pulse").headers["X-Operator"]
        yield http


@pytest.fixture
def operator(gate):
    with visitor(gate, gate.operator_token) as http:
        yield http


def file_one(gate, token=None, **options):
    return gate.file(new_file(f"{uuid.uuid4().hex}.txt"), token, **options)


def approve(gate, http, request_id, **body):
    body = {"decision": "approve", "tree": gate.facts(request_id)["tree"]} | body
    return http.post(f"/requests/{request_id}/decision", json=body)


def pages_of(request_id):
    parts = ["", "/news", "/row", "/names", "/files?end=1", "/texts/0", "/texts/spec", "/files/0/context"]
    parts += ["/output/rehearsal/stdout", "/output/landing/stderr/download"]
    return [
        "/",
        "/news",
        "/history",
        "/branch",
        "/branch/news",
        *(f"/requests/{request_id}{part}" for part in parts),
    ]


def test_without_a_session_every_page_is_the_sign_in_form(gate, operator):
    with visitor(gate) as stranger:
        for path in pages_of(file_one(gate)):
            assert operator.get(path).status_code == 200
            answer = stranger.get(path, params={"next": "//elsewhere.example"})
            assert (answer.status_code, answer.text) == (401, stranger.get("/").text)
            assert 'id="sign-in"' in answer.text


def test_only_an_operators_token_signs_in(gate):
    refused = {"": 401, "uni_operator_x": 401, gate.agent_token: 403, gate.add_token("m", "metrics"): 403}
    with visitor(gate) as http:
        assert {t: http.post("/sign-in", json={"token": t}).status_code for t in refused} == refused
        assert http.post("/sign-in", content=b"\xff").status_code == 400
        assert not http.cookies
        assert http.post("/sign-in", json={"token": f" {gate.operator_token}\r\n"}).status_code == 200


@pytest.mark.parametrize("behind_tls", [False, True])
def test_the_cookie_is_httponly_samesite_and_secure_behind_tls(gate, behind_tls):
    with visitor(gate) as http:
        origin = "https://gate.example" if behind_tls else gate.url
        answer = http.post("/sign-in", json={"token": gate.operator_token}, headers={"Origin": origin})
    cookie = answer.headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert ("Secure" in cookie.split("; ")) == behind_tls
    assert gate.operator_token not in cookie + answer.text


def test_a_session_ends_when_its_token_is_revoked_even_if_the_name_is_given_again(gate):
    request_id = file_one(gate)
    with visitor(gate, gate.add_token("leaver", "operator")) as http:
        assert http.get("/").status_code == 200
        gate.cli("token", "revoke", "leaver")
        gate.add_token("leaver", "operator")
        assert {http.get(path).status_code for path in pages_of(request_id)} == {401}
        assert approve(gate, http, request_id).status_code == 401


def test_signing_out_ends_the_session_on_the_server(operator):
    kept = dict(operator.cookies)
    operator.post("/sign-out").raise_for_status()
    operator.cookies.update(kept)
    assert operator.get("/").status_code == 401


@pytest.mark.parametrize("origin", [None, "null", "http://127.0.0.1:1", "https://elsewhere.example"])
def test_a_post_from_any_other_origin_is_refused_even_with_the_key(gate, operator, origin):
    request_id = file_one(gate)
    del operator.headers["Origin"]
    operator.headers.update({"Origin": origin} if origin else {})
    assert approve(gate, operator, request_id).status_code == 403
    assert operator.post("/sign-in", json={"token": gate.operator_token}).status_code == 403
    assert operator.post("/sign-out").status_code == 403
    assert gate.facts(request_id)["state"] == "pending"


def test_the_cookie_alone_which_other_ports_receive_cannot_decide_or_learn_the_key(gate, operator):
    request_id, key = file_one(gate), operator.headers.pop("X-Session-Key")
    assert not any(key in operator.get(path).text for path in pages_of(request_id))
    assert approve(gate, operator, request_id).status_code == 401
    with visitor(gate, gate.operator_token) as other:
        operator.headers["X-Session-Key"] = other.headers["X-Session-Key"]
    assert approve(gate, operator, request_id).status_code == 401
    operator.headers["X-Session-Key"] = key
    assert approve(gate, operator, request_id).status_code == 200


def test_an_approval_must_name_the_tree_and_the_first_decision_is_final(gate, operator):
    request_id = file_one(gate)
    assert approve(gate, operator, request_id, tree=None).status_code == 409
    assert approve(gate, operator, request_id, tree="0" * 40).status_code == 409
    assert approve(gate, operator, request_id, note="x" * 4001).status_code == 400
    assert approve(gate, operator, request_id, decision="deny").status_code == 200
    assert approve(gate, operator, request_id).status_code == 409


def test_nobody_approves_their_own_request(gate, operator):
    request_id = file_one(gate, gate.operator_token)
    assert "another operator must approve" in operator.get(f"/requests/{request_id}").text
    assert approve(gate, operator, request_id).status_code == 403


def test_every_answer_has_a_strict_policy_and_forbids_framing(gate, operator):
    paths = [*pages_of(file_one(gate)), "/requests/ffffffff", "/static/console.js", "/static/icon.svg"]
    with visitor(gate) as stranger:
        answers = [*map(operator.get, paths), stranger.get("/"), stranger.post("/sign-in")]
    for answer in answers:
        policy = dict(rule.split(" ", 1) for rule in answer.headers["content-security-policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'"}
        assert (answer.headers["x-frame-options"], answer.headers["cache-control"]) == ("DENY", "no-store")


def test_a_bad_address_gets_a_reason(gate, operator):
    page = f"/requests/{file_one(gate)}"
    statuses = {
        "/requests/%3Cb%3Ex": 404,
        f"{page}/texts/7": 404,
        f"{page}/texts/receipt": 404,
        f"{page}/texts/0?start=-1": 400,
        f"{page}/files?end=2": 400,
        f"{page}/files?end={'9' * 5000}": 400,
    }
    for path, status in statuses.items():
        answer = operator.get(path)
        assert (answer.status_code, 'id="reason"' in answer.text, "<b>" in answer.text) == (
            status,
            True,
            False,
        )


def test_the_history_filters_by_outcome_and_by_text(gate, operator):
    landed, denied = file_one(gate), file_one(gate)
    gate.approve(landed)
    gate.decide(denied, "deny")

    def found(**query):
        page = operator.get("/history", params=query).text
        return [each for each in (landed, denied) if f'href="/requests/{each}"' in page]

    assert found() == [landed, denied]
    assert found(outcome="PASS") == found(search=landed[:12]) == found(before=denied) == [landed]
    assert found(outcome="denied") == [denied]
    assert found(outcome="FAIL") == found(search="'%\"") == []


def test_the_receipt_comes_from_the_evidence_and_not_from_the_working_tree(gate, operator):
    request_id = file_one(gate)
    gate.repo.write({gate.approve(request_id)["receipt_path"]: "edited\n"})
    assert "verdict: PASS" in operator.get(f"/requests/{request_id}/texts/receipt").text


def test_no_secret_reaches_the_log(gate, operator):
    request_id = file_one(gate)
    operator.post("/sign-in", json={"token": [gate.operator_token]})
    approve(gate, operator, request_id, decision="deny").raise_for_status()
    log = gate.log.read_text()
    assert request_id in log
    for secret in (gate.operator_token, operator.headers["X-Session-Key"], *operator.cookies.values()):
        assert secret not in log
