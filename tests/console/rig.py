"""A real browser, and diffs that git made."""

import inspect
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.flow import FlowGate
from tests.support.gate import running_gate
from tests.support.repos import Repo

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Each window would start a process for each of the first three, which takes longer than most tests.
# It heeds only the last such list, so the rest repeat what Playwright turns off.
NEEDLESS = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "AimEnabled,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,LensOverlay,"
    "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch"
)


@contextmanager
def chromium():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        options = [*OFFLINE, f"--disable-features={NEEDLESS}"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        yield browser
        browser.close()


def sign_in(page, url, token):
    page.goto(url)
    page.get_by_label("Operator token").fill(token)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def visit(page, gate, request_id):
    page.goto(f"{gate.url}/requests/{request_id}")
    return request_id


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def diff_of(repo, files):
    """The diff that would write `files`, which are as `Repo.write` takes them."""
    with tempfile.TemporaryDirectory() as folder:
        repo.git("clone", "-q", ".", folder)
        clone = Repo(folder)
        clone.commit(files)
        return clone.raw("diff", "--binary", "-M", "HEAD~", "HEAD").decode()


class Beside:
    """Runs a LiveGate's methods in a thread, since Playwright owns this thread's event loop."""

    def __init__(self, gate):
        self._gate = gate

    def __getattr__(self, name):
        found = getattr(self._gate, name)

        def call(*args, **options):
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(found, *args, **options).result()

        return call if inspect.ismethod(found) else found


@contextmanager
def gate_beside(folder, files=None, **options):
    with running_gate(folder, files, FlowGate, **options) as gate:
        yield Beside(gate)
