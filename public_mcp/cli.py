"""The `uni-public-mcp` command. The slow imports wait until the arguments are known to be good."""

import argparse
import math
import re
import socket
import sys
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path

lazy import uvicorn
lazy from prometheus_client import start_http_server

from public_mcp.source import LOOPBACK
from schemas.replies import VERSION
lazy from public_mcp.app import PublicApp
lazy from public_mcp.connection import BoundedConnection
lazy from public_mcp.folder import PublicFolder
lazy from public_mcp.guard import Limits


def main() -> None:
    options = _parser().parse_args()
    folder = PublicFolder(options.root)
    if problem := folder.problem():
        sys.exit(
            f"uni-public-mcp: {options.root} {problem}.\n"
            "Give --root the public_root that `uni-gate init` printed, never the repository."
        )

    is_ipv6 = ":" in options.host
    host = f"[{options.host}]" if is_ipv6 else options.host
    app = PublicApp(
        folder,
        hosts=[host, *filter(None, options.public_host)],
        trusted_proxies=options.trusted_proxy or LOOPBACK,
        limits=Limits(options.rate_window, options.rate_burst),
    )
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((options.host, options.port), family=family, backlog=2048)
        if options.metrics_port is not None:
            metrics, _ = start_http_server(options.metrics_port, options.host, app.metrics.registry)
            print(f"Metrics are at http://{host}:{metrics.server_port}/metrics", file=sys.stderr)
    except (OSError, OverflowError) as error:
        sys.exit(f"uni-public-mcp: cannot listen: {error}.\nChoose another --host, --port or --metrics-port.")
    print(f"The public MCP is at http://{host}:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
    config = uvicorn.Config(
        app,
        http=BoundedConnection,
        ws="none",
        lifespan="on",
        proxy_headers=False,
        server_header=False,
        access_log=False,
        log_level="warning",
        timeout_graceful_shutdown=3,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="uni-public-mcp", description="Serve a uni-gate's public record, read-only and rate-limited."
    )
    add = parser.add_argument
    add("--root", type=Path, required=True, metavar="PUBLIC_ROOT", help="the folder that uni-gate publishes")
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=int, default=8096, help="the port to listen on (default: %(default)s)")
    add(
        "--public-host",
        type=host_name,
        action="append",
        default=[],
        metavar="NAME",
        help="the tunnel's host name; may repeat",
    )
    add(
        "--trusted-proxy",
        type=ip_network,
        action="append",
        metavar="CIDR",
        help="a peer whose CF-Connecting-IP is believed; may repeat (default: loopback)",
    )
    add("--metrics-port", type=int, metavar="PORT", help="serve Prometheus metrics there (default: off)")
    add(
        "--rate-window",
        type=seconds,
        default=5,
        metavar="SECONDS",
        help="between a source's tool calls (default: %(default)s)",
    )
    add(
        "--rate-burst",
        type=count,
        default=20,
        metavar="N",
        help="a source's burst of other requests (default: %(default)s)",
    )
    add("--version", action="version", version=VERSION)
    return parser


# argparse shows a converter's name in its error, so these are named for the reader.
def host_name(text: str) -> str:
    if not re.fullmatch(r"[\w.:\[\]-]*", text):
        raise argparse.ArgumentTypeError("give a bare host name, such as gate.example.org")
    return text


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


if __name__ == "__main__":
    main()
