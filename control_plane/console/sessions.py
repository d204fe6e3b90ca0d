"""Who is signed in.

A browser sends a host's cookies to every port of it, so a cookie alone only reads. To decide takes the
session's key too, which is given once, at sign-in, and which the page keeps where only its origin can look.
"""

import secrets
import threading
import time
from typing import NamedTuple

from control_plane.errors import Forbidden
from control_plane.state.tokens import Caller, Tokens
from control_plane.text import encode
from control_plane.web.access import Unauthenticated

SESSION_SECONDS = 7 * 24 * 3600
NEVER_SIGNED_IN = "You are not signed in."
_MOST_PER_TOKEN = 20


class Session(NamedTuple):
    cookie: str
    key: str
    token_digest: str
    ends_at: float


class Sessions:
    """Kept in memory, so a restart signs everyone out."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens, self._lock = tokens, threading.Lock()
        self._by_cookie: dict[str, Session] = {}

    def start(self, token: str) -> Session:
        holder = self._tokens.holder_of(token.strip())
        if holder is None:
            raise Unauthenticated("The token is unknown or revoked.", "`uni-gate token add` makes a new one.")
        if holder.role != "operator":
            raise Forbidden(f"That token has the role {holder.role}.", "Sign in with an operator's token.")
        session = Session(
            secrets.token_urlsafe(32), secrets.token_urlsafe(32), holder.digest, time.time() + SESSION_SECONDS
        )
        with self._lock:
            self._by_cookie[session.cookie] = session
            own = [each for each in self._by_cookie.values() if each.token_digest == holder.digest]
            for oldest in own[:-_MOST_PER_TOKEN]:
                del self._by_cookie[oldest.cookie]
        return session

    def end(self, cookie: str) -> None:
        with self._lock:
            self._by_cookie.pop(cookie, None)

    def reader(self, cookie: str) -> Caller:
        return self._live(cookie)[1]

    def decider(self, cookie: str, key: str, shown_name: str) -> Caller:
        session, holder = self._live(cookie)
        if shown_name != holder.name:  # All of a browser's tabs share one session.
            raise Unauthenticated(f"This browser is now signed in as {holder.name}.", "Load the page again.")
        if not secrets.compare_digest(encode(key), encode(session.key)):
            raise Unauthenticated("This browser does not hold the session's key.", "Sign out, then in again.")
        return holder

    def _live(self, cookie: str) -> tuple[Session, Caller]:
        session, again = self._by_cookie.get(cookie), "Sign in again."
        if not cookie:
            raise Unauthenticated(NEVER_SIGNED_IN, "Sign in with an operator's token.")
        if session is None:
            raise Unauthenticated("Your session has ended, as all do when the gate restarts.", again)
        if time.time() >= session.ends_at:
            raise Unauthenticated("Your session has expired.", again)
        if not (holder := self._tokens.holder_by_digest(session.token_digest)):
            raise Unauthenticated("Your token has been revoked.", "Sign in with another.")
        return session, holder
