import base64
import time

import pytest

from control_plane.console.sessions import Sessions
from control_plane.errors import GateError
from control_plane.web.access import Unauthenticated, status_of

WEEK = 7 * 24 * 3600


@pytest.fixture
def sessions(tokens):
    return Sessions(tokens)


def is_live(sessions, session):
    try:
        return bool(sessions.reader(session.cookie))
    except Unauthenticated:
        return False


@pytest.mark.parametrize(("role", "status"), [("agent", 403), ("metrics", 403), (None, 401)])
def test_only_an_operator_gets_a_session(tokens, sessions, role, status):
    with pytest.raises(GateError) as refused:
        sessions.start(tokens.add("a", role) if role else "guess")
    assert status_of(refused.value) == status


def test_a_decision_takes_the_session_s_own_key(tokens, sessions):
    token = tokens.add("a", "operator")
    own, other = sessions.start(token), sessions.start(token)
    assert sessions.decider(own.cookie, own.key, "a").name == "a"
    assert all(len(base64.urlsafe_b64decode(f"{secret}==")) >= 32 for secret in (own.cookie, own.key))
    for key in ("", other.key, own.cookie, own.key[:-1], "\xe9"):
        with pytest.raises(Unauthenticated):
            sessions.decider(own.cookie, key, "a")
    with pytest.raises(Unauthenticated, match="now signed in as a"):
        sessions.decider(own.cookie, own.key, "b")


@pytest.mark.parametrize(("age", "lives"), [(WEEK - 1, True), (WEEK, False), (WEEK + 1, False)])
def test_a_session_lasts_seven_days(tokens, sessions, monkeypatch, age, lives):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    session = sessions.start(tokens.add("a", "operator"))
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000 + age)
    assert is_live(sessions, session) == lives


def test_a_twenty_first_session_ends_that_token_s_oldest_and_nobody_else_s(tokens, sessions):
    first, second = tokens.add("a", "operator"), tokens.add("b", "operator")
    started = [sessions.start(token) for token in (first, second) * 21]
    assert [is_live(sessions, session) for session in started] == [False] * 2 + [True] * 40


def test_signing_out_or_revoking_ends_a_session(tokens, sessions):
    left, revoked, kept = (sessions.start(tokens.add(name, "operator")) for name in "abc")
    sessions.end(left.cookie)
    tokens.revoke("b")
    assert [is_live(sessions, session) for session in (left, revoked, kept)] == [False, False, True]
