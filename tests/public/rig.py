"""A publisher on a real repository, a real public server, and a status source to probe."""

import asyncio
import hashlib
import itertools
import json
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import IPv4Address
from pathlib import Path

import httpx2

from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.git.repository import open_repository
from control_plane.publishing.publisher import Publisher
from control_plane.record.format2 import LostEntry
from control_plane.record.paths import LEDGER
from control_plane.record.sealing import seal_gap
from control_plane.record.signing import SigningKey, create_key
from public_mcp.folder import PublicFolder
from schemas.validation import problems
from tests.support.repos import Repo

PROJECT = Path(__file__).parents[2]
NPX = ["npx", "--yes", "--prefer-offline", "--package"]
MCP_HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
TEMPLATES = {"viewer/runtime/templates.json": '{"groups": [{"scenes": ["STANDBY", "COLONY"]}]}'}
_addresses = (str(IPv4Address("198.18.0.0") + number) for number in itertools.count(1))


def sha256(content):
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def new_source():
    """A CF-Connecting-IP value that no test has used, and so has its whole allowance."""
    return next(_addresses)


def tool_call(name, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": 7,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


class ListRecord:
    """Signed entries that are on no chain."""

    def __init__(self, repository, folder):
        create_key(folder / "key.pem", folder / "public.pem")
        self.key, self.entries = SigningKey(folder / "key.pem"), []
        self.ledger = lambda: repository.read_file(None, LEDGER, 64 << 20)

    def land(self):
        gap = seal_gap(
            "sha1", self.key, [LostEntry(name=str(len(self.entries)), verdict=None)], None, None, now()
        )
        self.entries.append(gap.entry)
        return gap.entry.public_files()

    def is_complete(self):
        return True

    def entries_after(self, number):
        return enumerate(self.entries[number:], number + 1)

    def gate_facts(self):
        return {"evidence_head": None, "sandbox": "bwrap", "public_key": "key"}


class Publishing(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.repo = Repo.create(folder / "repo")
        self.root = folder / "public"
        self.repository = self.enter_context(open_repository(self.repo.root, folder))
        self.record = ListRecord(self.repository, folder)
        self.folder = PublicFolder(self.root)
        self.restart()

    def restart(self, **status):
        self.publisher = Publisher(self.repository, self.root, Config(status=status), self.record)
        self.publisher.refresh()

    def commit(self, files):
        self.repo.commit(files)
        self.publisher.refresh()

    def probe(self):
        asyncio.run(self.publisher.probe())

    def bundles(self):
        """What a stranger can read. It must be exactly what is on disk."""
        listed, _ = self.folder.page("0")
        readable = {bundle.path: self.folder.read_bundle(bundle.sha256)[1] for bundle in listed}
        on_disk = {path: content for path, content in self.files().items() if "docs/receipts/" in path}
        assert readable == on_disk
        return readable

    def files(self):
        paths = (path for path in self.root.rglob("*") if not path.is_dir())
        return {str(path.relative_to(self.root)): path.read_bytes() for path in paths}


class PublicServer(ExitStack):
    """`uni-public-mcp` in a process of its own."""

    def __init__(self, root, *options, module="public_mcp.cli"):
        super().__init__()
        command = [sys.executable, "-m", module, "--root", root, "--port", "0", *options]
        self.process = self.enter_context(
            subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=PROJECT)
        )
        self.callback(self.process.terminate)
        self.banner = ""
        while not (found := re.search(r"(http://127.0.0.1:(\d+))/mcp", self.banner)):
            line = self.process.stderr.readline()
            assert line, self.banner
            self.banner += line
        self.base, self.port, self.url = found[1], int(found[2]), found[0]
        self.http = self.enter_context(httpx2.Client(base_url=self.base, timeout=30, trust_env=False))
        self.http.get("/healthz").raise_for_status()

    def post(self, body, source=None, headers=None):
        content = json.dumps(body) if isinstance(body, dict | list) else body
        headers = MCP_HEADERS | {"CF-Connecting-IP": source or new_source()} | (headers or {})
        return self.http.post("/mcp", content=content, headers=headers)

    def get(self, path, source=None):
        return self.http.get(path, headers={"CF-Connecting-IP": source or new_source()})

    def call(self, name, **arguments):
        """A tool's reply, checked against its schema."""
        result = self.post(tool_call(name, **arguments)).raise_for_status().json()["result"]
        reply = result["structuredContent"]
        assert json.loads(result["content"][0]["text"]) == reply
        if name != "get_self_audit":
            assert problems("envelope", reply) == []
            assert result["isError"] == (reply["envelope"]["evidence_class"] == "Sec")
        return reply


class LocalServer(ExitStack):
    """An HTTP server on a free loopback port. `answer(handler)` replies to every request."""

    def __init__(self, answer, tls=None):
        super().__init__()
        methods = dict.fromkeys(("do_GET", "do_POST", "do_DELETE"), lambda handler: answer(handler))
        handler = type("Handler", (BaseHTTPRequestHandler,), methods | {"log_message": lambda *_: None})
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.callback(server.shutdown)
        self.port = server.server_port
        self.url = f"http://127.0.0.1:{self.port}"


class StatusSource(LocalServer):
    """`pages` maps a path to JSON, bytes, an HTTP status, or a function to call first that gives one."""

    def __init__(self):
        super().__init__(self._answer)
        self.pages = {}
        self._closing = threading.Event()
        self.callback(self._closing.set)

    def hang(self):
        self._closing.wait()
        return 200

    def _answer(self, handler):
        page = self.pages.get(handler.path, 404)
        page = page() if callable(page) else page
        with suppress(ConnectionError):
            handler.send_response(page if isinstance(page, int) else 200)
            handler.end_headers()
            handler.wfile.write(page if isinstance(page, bytes) else json.dumps(page).encode())
