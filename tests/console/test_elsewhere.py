"""The main flow in Firefox, and behind nginx with TLS."""

import socket
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.console.firefox import CONTROL, ENTER, firefox
from tests.console.rig import Beside, button, chromium, sign_in
from tests.support.gate import LiveGate
from tests.support.waiting import eventually

NGINX = """
daemon off; master_process off; pid pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location / {{ proxy_pass {gate}; }}
    }}
}}
"""


def review_in_chromium(page, gate, url):
    denied, approved = gate.add("one.md"), gate.add("two.md")
    gate.rehearsal(denied), gate.rehearsal(approved)
    sign_in(page, url, gate.operator_token)
    page.locator(f"#for-operator #request-{denied}").click()
    expect(page.locator("#proof")).to_contain_text("none weakened")
    page.locator("#file-0 .added i").last.click()
    page.keyboard.type("Not this.")
    button(page, "Deny…").click()
    button(page, "Deny").click()
    expect(page.locator("#state")).to_contain_text("denied")
    page.keyboard.press("n")
    expect(page.locator("h1")).to_have_text("Add two.md")
    page.wait_for_load_state()
    page.keyboard.press("a")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#merge")).to_contain_text("It is on main")
    assert gate.outcome(denied)["note"] == "one.md:1: Not this."


@pytest.mark.needs("firefox-esr")
@pytest.mark.slow
def test_the_main_flow_in_firefox(open_flow, tmp_path):
    gate = open_flow()
    denied, approved = gate.add("one.md"), gate.add("two.md")
    gate.rehearsal(denied), gate.rehearsal(approved)
    with firefox(tmp_path / "firefox") as tab:
        tab.open(gate.url)
        tab.click("#token")
        tab.type(gate.operator_token + ENTER)
        tab.wait_for("#for-operator", "Add one.md")
        tab.click(f"#request-{denied}")
        tab.wait_for("#proof", "none weakened")
        tab.click("#file-0 .diff .added i + i")
        tab.type("Not this.")
        tab.click("[data-opens=deny]")
        tab.click("#deny .danger")
        tab.wait_for("#state", "denied")
        tab.type("n")
        tab.wait_for("h1", "Add two.md")
        tab.type("a")
        tab.type(ENTER, holding=CONTROL)
        tab.wait_for("#merge", "It is on main")
    assert gate.outcome(denied)["note"] == "one.md:1: Not this."


@contextmanager
def tls_proxy(folder, port, gate_url):
    folder.mkdir()
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    make = ["openssl", "req", "-x509", *key, "-out", "cert.pem", "-subj", "/CN=localhost"]
    subprocess.run(make, cwd=folder, check=True, capture_output=True)
    (folder / "nginx.conf").write_text(NGINX.format(port=port, gate=gate_url))
    with subprocess.Popen(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as proxy:
        try:
            eventually(lambda: proxy.poll() is not None or (folder / "pid").exists())
            assert proxy.poll() is None
            yield
        finally:
            proxy.terminate()


@pytest.mark.needs("chromium", "nginx", "openssl")
@pytest.mark.slow
def test_the_main_flow_behind_a_tls_proxy_which_answers_502_once_the_gate_is_down(open_flow, tmp_path):
    with socket.socket() as reserved:  # Bound and not listening, it keeps the port for nginx alone.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        url = f"https://localhost:{port}"
        gate = Beside(open_flow(env={"UNI_GATE_SERVER__URL": url}))
        with tls_proxy(tmp_path / "proxy", port, gate.url), chromium() as browser:
            page = browser.new_page(ignore_https_errors=True)
            review_in_chromium(page, gate, url)
            assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
            page.goto(f"{url}/requests/{gate.add('three.md')}")
            button(page, "Deny…").click()
            gate.stop()
            with page.expect_response(lambda answer: (answer.request.method, answer.status) == ("POST", 502)):
                button(page, "Deny").click()
            expect(page.locator("#notice")).to_contain_text(
                "The gate does not answer, so it is not known whether"
            )
            expect(page.locator("#trouble")).to_contain_text("The gate does not answer")


def test_a_url_with_a_path_is_refused_at_start_up(tmp_path):
    gate = LiveGate(tmp_path)
    with gate.http:
        refusal = gate.cli(
            "serve", "--port=0", env={"UNI_GATE_SERVER__URL": "https://example.org/gate"}, status=1
        )
    assert "`server.url`" in refusal.stderr and "host name or a port of its own" in refusal.stderr
