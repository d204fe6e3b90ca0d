"""The way into the test cluster, whose API is behind a socket file: see .ci/cluster.sh."""

import atexit
import json
import os
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory


class Link(socketserver.ThreadingTCPServer):
    """Relays a loopback port to the cluster. A test can cut it, or have it swallow everything."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.silent = False
        self.refusing = False
        self._clients = set()
        self._folder = TemporaryDirectory(prefix="uni-test-link-")
        kubeconfig = json.loads(Path(os.environ["UNI_TEST_KUBECONFIG"]).read_text())
        kubeconfig["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self.server_address[1]}"
        self.kubeconfig = Path(self._folder.name, "kubeconfig")
        self.kubeconfig.write_text(json.dumps(kubeconfig))
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def verify_request(self, request, client_address):
        return not self.refusing

    def finish_request(self, request, client_address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._clients.add(request)
        with socket.socket(socket.AF_UNIX) as api:
            api.connect(os.environ["UNI_TEST_CLUSTER_SOCKET"])
            answers = threading.Thread(target=self._copy, args=[api, request], daemon=True)
            answers.start()
            self._copy(request, api)
            answers.join()
        self._clients.discard(request)

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not self.silent:
                    target.sendall(data)
        with suppress(OSError):
            if not (self.silent and target in self._clients):
                target.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.shutdown()
        self.cut()
        self.server_close()
        self._folder.cleanup()


@cache
def _shared_link():
    link = Link()
    atexit.register(link.close)
    return link


def cluster_config(link=None):
    """The config's `kubernetes` section, with no more rights than deploy/kubernetes/role.yaml gives."""
    kubeconfig = (link or _shared_link()).kubeconfig
    return {"kubeconfig": str(kubeconfig), "image": os.environ["UNI_TEST_CLUSTER_IMAGE"], "cpu": "10m"}


def cluster_env():
    """The same, for a live gate."""
    env = {f"UNI_GATE_KUBERNETES__{key.upper()}": value for key, value in cluster_config().items()}
    return env | {"UNI_GATE_LAUNCHER__MEMORY_MIB": "128"}


def in_cluster(*command):
    """The command, as run in the cluster's network namespace."""
    return ["nsenter", f"--net={os.environ['UNI_TEST_CLUSTER_NETNS']}", *command]


def kubectl(*arguments, stdin=None, status=0):
    """Act as the cluster's administrator."""
    options = ["--kubeconfig", os.environ["UNI_TEST_ADMIN_KUBECONFIG"], "--namespace", "uni-gate"]
    command = in_cluster("kubectl", *options, *arguments)
    done = subprocess.run(command, input=stdin, capture_output=True, errors="replace")
    assert status in (None, done.returncode), done.stderr
    return done.stdout
