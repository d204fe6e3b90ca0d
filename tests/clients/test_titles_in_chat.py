"""What each kind of service is sent for a title that tries every markup."""

import asyncio
import json
import re
import ssl
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from control_plane.gate.notifying.inert import inert
from control_plane.gate.notifying.news import News
from control_plane.gate.notifying.services import Service
from tests.clients.receivers import Receiver

LINK = "https://gate.example.invalid/requests/0a1b"
ACTIVE = [
    "@everyone",
    "<!channel>",
    "<@U123>",
    "<users/all>",
    "<at>Team</at>",
    "#general",
    "~town",
    "[here](x)",
    "https://other",
    "other.invalid",
    "*bold*",
    "_lean_",
    "`code`",
    "||spoiler||",
    ":tada:",
    "&amp;",
    "{{app_id}}",
    "/start",
    "\N{RIGHT-TO-LEFT OVERRIDE}",
]
TITLE = f"From {' '.join(ACTIVE)} end"
# These services have fixed hosts, so their plugins are pointed at the receiver. No other host can be reached.
REDIRECT = """
import sys

def stay_local(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise PermissionError(arguments[0])

sys.addaudithook(stay_local)
from apprise.plugins import discord, google_chat, slack, telegram
discord.NotifyDiscord.notify_url = google_chat.NotifyGoogleChat.notify_url = "{url}/hook"
slack.NotifySlack.webhook_url = telegram.NotifyTelegram.notify_url = "{url}/hook"
"""
SERVICES = {
    "Slack": "slack://T1AAAAAAA/B1AAAAAAA/cccccccccccccccccccccccc",
    "Discord": f"discord://{'1' * 18}/{'t' * 64}",
    "Google Chat": "gchat://space/key/token",
    "Telegram": "tgram://123456789:abcdefg_hijklmnop/100",
    "Teams": "workflows://{address}/flow/signature?verify=no",
    "Mattermost": "mmost://{address}/token?emojis=yes",
    "Rocket.Chat": "rocket://hook/token@{address}",
    "ntfy": "ntfy://{address}/topic?mode=private&format=markdown",
}


@pytest.fixture
def tls(service, tmp_path):
    if service != "Teams":
        return None
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=receiver -keyout key.pem -out cert.pem"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    return context


@pytest.mark.needs("openssl")
@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.slow
def test_the_service_gets_the_link_and_none_of_the_title_s_markup(service, tls, tmp_path, monkeypatch):
    request = SimpleNamespace(change=SimpleNamespace(shown_title=TITLE), proposer="bot@all", outcome=None)
    with Receiver(tls=tls) as receiver:
        (tmp_path / "sitecustomize.py").write_text(REDIRECT.format(url=receiver.url))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setenv("no_proxy", "*")
        url = SecretStr(SERVICES[service].format(address=receiver.address))
        assert asyncio.run(Service(url, 0).tell(News("pending", request, LINK))) is None
        sent = json.dumps(receiver.next_post(), ensure_ascii=False)
    assert LINK in sent
    title = re.search("From.*end", sent)[0]
    assert [each for each in [*ACTIVE, "@all"] if each in title] == []
    assert ("everyone" in title, "\N{PARTY POPPER}" in sent, "@all" in sent) == (True, False, False)


@given(
    st.text(
        st.sampled_from("a1 .:\n\u3002\uff0e\uff20\uff03")
        | st.characters(max_codepoint=127)
        | st.characters()
    )
)
def test_inert_text_has_only_the_punctuation_of_a_plain_sentence(text):
    shown = inert(text)
    assert re.fullmatch(r"(?:[\w ,'();?-]|[.:](?= |$)|[^\x00-\x7f])*", shown, re.ASCII), shown
    assert not re.search("[_\uff20\uff03]|[\u3002\uff0e\uff61][^ ]", shown)


def test_a_plain_title_is_unchanged():
    title = "fix: don't drop the café's re-runs (again), 2 of 3."
    assert inert(title) == title
