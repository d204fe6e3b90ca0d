"""Running the server, and stopping it without cutting a landing short."""

import logging
import socket
import sys
import threading
from pathlib import Path
from types import FrameType

import uvicorn

from control_plane.config.load import load_config
from control_plane.console.routes import require_bare_url
from control_plane.errors import GateError
from control_plane.gate import memory
from control_plane.gate.gate import Gate, open_gate, sole_server
from control_plane.server.app import build_app
from control_plane.server.connections import CappedConnection
from control_plane.server.logs import start_logging
from control_plane.state.folder import find_state

log = logging.getLogger(__name__)


class DrainingServer(uvicorn.Server):
    """The first signal lets running landings finish and be answered. A second one interrupts them."""

    def __init__(self, config: uvicorn.Config, gate: Gate) -> None:
        super().__init__(config)
        self._gate, self._draining = gate, False

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Noted first, since the next signal's handler can run while `start` waits for the thread.
        is_second, self._draining = self._draining, True
        threading.Thread(target=self._gate.lander.abort if is_second else self._drain).start()

    def _drain(self) -> None:
        log.info("draining")
        self._gate.drain()
        self._gate.watchers.close()
        self.should_exit = True


def serve(folder: Path, host: str, port: int) -> None:
    state = find_state(folder)
    config = load_config(state.config)
    require_bare_url(config.server)
    start_logging()
    with sole_server(state), _listen(host, port) as listener:
        name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        url = f"http://{name}:{listener.getsockname()[1]}"
        with open_gate(folder, state, config, url) as gate:
            settings = uvicorn.Config(
                build_app(gate, name),
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                http=CappedConnection,
                loop="uvloop",  # It accepts one connection at a time, so a burst cannot outrun the cap.
                ws="none",
                timeout_graceful_shutdown=5,
            )
            memory.collect_promptly()
            state.address.write_text(url)
            log.info(
                "serving",
                extra={"facts": {"console": url, "mcp": f"{url}/prod-mcp", "sandbox": config.sandbox.kind}},
            )
            if sys.stdout.isatty():
                print(f"The console is at {url}, and MCP at {url}/prod-mcp. Ctrl-C stops the gate.")
            try:
                DrainingServer(settings, gate).run([listener])
            finally:
                state.address.unlink(missing_ok=True)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise GateError(
            f"Cannot listen on {host}:{port}: {error.strerror}.", "Choose another --host or --port."
        ) from error
