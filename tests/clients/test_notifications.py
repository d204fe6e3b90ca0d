"""The webhook and `notify.urls`, from a live gate with real Apprise."""

import asyncio
import json
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from control_plane.gate.notifying.news import News
from control_plane.gate.notifying.notifier import MOST_WAITING, Outbox
from tests.clients.receivers import ENDLESS_BODY, ENDLESS_HEADER, SECRET, Receiver
from tests.support.gate import UNI_GATE, LiveGate, new_file
from tests.support.waiting import eventually


@pytest.fixture
def receiver():
    with ExitStack() as stack:
        yield lambda *answers: stack.enter_context(Receiver(*answers))


def settings(*urls, webhook=None):
    hook = {"UNI_GATE_WEBHOOK__URL": f"{webhook.url}/{SECRET}"} if webhook else {}
    return {"UNI_GATE_NOTIFY__URLS": json.dumps(urls)} | hook


def failures(gate):
    lines = map(json.loads, gate.log.read_text().splitlines())
    return [(line["receiver"], line["error"], line["status"]) for line in lines if "receiver" in line]


@pytest.mark.slow
def test_a_service_hears_each_step_with_the_title_as_text_and_no_diff(open_flow, receiver):
    service = receiver()
    planted = {"apprise.py": "raise SystemExit(9)\n"}
    gate = open_flow(planted, env=settings(f"json://{service.address}/{SECRET}"))
    request_id = gate.merge(new_file("fruit", "blueberry"), "Tell @all: *now*")["request_id"]
    posts = [service.next_post() for _ in range(3)]
    assert [post["title"] for post in posts] == [
        "A change waits for a decision",
        "A change landed with the verdict PASS",
        "A change is on the branch",
    ]
    star = "\N{FULLWIDTH ASTERISK}"
    assert {post["message"] for post in posts} == {
        f"“Tell (at)all: {star}now{star}” from agent\n{gate.url}/requests/{request_id}"
    }
    assert ("blueberry" in str(posts), failures(gate)) == (False, [])


@pytest.mark.slow
def test_a_failure_is_logged_with_its_status_and_never_its_url(open_gate, receiver, tmp_path):
    talkative = "import logging\nlogging.getLogger('apprise').addHandler(logging.StreamHandler())\n"
    (tmp_path / "sitecustomize.py").write_text(talkative)  # Its warning for ntfy has the whole URL.
    hook, service = receiver(410), receiver(429)
    mute = receiver(None)
    urls = f"json://{service.address}/{SECRET}", f"ntfy://{mute.address}/{SECRET}?mode=private&auth=basic"
    gate = open_gate(env=settings(*urls, webhook=hook) | {"PYTHONPATH": str(tmp_path)})
    gate.file()
    eventually(lambda: gate.log.read_text().count('"receiver"') == 3, 120)
    assert sorted(failures(gate)) == [
        ("notify.urls.0", "NotDelivered", 429),
        ("notify.urls.1", "NotDelivered", None),
        ("webhook.url", "HTTPStatusError", 410),
    ]
    assert SECRET not in gate.log.read_text() + gate.cli("doctor", status=None).stdout


@pytest.mark.slow
def test_a_receiver_that_drips_blocks_neither_later_posts_nor_the_stop(open_gate, receiver):
    hook = receiver(ENDLESS_HEADER, ENDLESS_BODY, 200, *[ENDLESS_HEADER] * 30)
    service = receiver(ENDLESS_BODY, 200, 200, *[ENDLESS_HEADER] * 30)
    gate = open_gate(env=settings(f"json://{service.address}/", webhook=hook))
    ids = [gate.file(new_file(name)) for name in "abc"]
    assert [hook.next_post()["request_id"] for _ in ids] == ids
    assert [service.next_post()["message"][-32:] for _ in ids] == ids
    assert sorted(failures(gate), key=str) == [
        ("notify.urls.0", "TimeoutError", 503),
        ("webhook.url", "HTTPStatusError", 503),
        ("webhook.url", "TimeoutError", None),
    ]
    assert service.dropped.wait(60)
    service.dropped.clear()
    for number in range(25):  # Longer than `stop` waits, if each were given its time.
        gate.file(new_file(f"more-{number}"))
    service.next_post()
    gate.stop()
    assert service.dropped.wait(60)
    late = [error for key, error, _ in failures(gate)[3:] if key == "notify.urls.0"]
    assert (len(late), late[-1]) == (25, "Stopped")


def test_news_past_the_limit_is_dropped_and_logged(caplog):
    outbox = Outbox(SimpleNamespace(key="webhook.url", failure_event="webhook_failed"))

    async def fill():
        for number in range(MOST_WAITING + 1):
            outbox.put(News("pending", SimpleNamespace(id=number), "link"))

    asyncio.run(fill())
    assert [(each.facts["request_id"], each.facts["error"]) for each in caplog.records] == [
        (MOST_WAITING, "QueueFull")
    ]


@pytest.fixture
def unstarted(tmp_path):
    gate = LiveGate(tmp_path)
    with gate.http:
        yield gate


def refused_start(gate, env):
    command = [*UNI_GATE, "serve", "--port", "0"]
    done = subprocess.run(
        command, cwd=gate.repo.root, env=gate.env | env, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("urls", "said"),
    [
        (["json://receiver.invalid/", f"nonesuch://{SECRET}"], "notify.urls.1 (counting from 0) is no URL"),
        ([""], "notify.urls.0 (counting from 0) is no URL"),
        (f"json://receiver.invalid/{SECRET}", "notify.urls: Input should be a valid list"),
    ],
)
@pytest.mark.slow
def test_a_bad_url_stops_the_start_and_is_not_shown_even_when_debugging(unstarted, urls, said):
    with (unstarted.state / "config.toml").open("a") as config:
        config.write(f"\n[notify]\nurls = {json.dumps(urls)}\n")
    done = refused_start(unstarted, {"UNI_GATE_DEBUG": "1"})
    assert (said in done, SECRET in done) == (True, False), done


@pytest.mark.slow
def test_without_apprise_only_a_config_that_names_urls_is_refused(unstarted, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['apprise'] = None\n")
    unstarted.env["PYTHONPATH"] = str(tmp_path)
    said = refused_start(unstarted, settings("json://receiver.invalid/"))
    assert ("needs Apprise" in said, '".[notify]"' in said, "Traceback" in said) == (True, True, False)
    try:
        unstarted.start().file()
    finally:
        unstarted.stop()
