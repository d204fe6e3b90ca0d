"""The door to one namespace of a cluster. Whatever goes wrong comes out as a SandboxFault.

Objects travel as plain JSON, since the client's generated models take seconds to import.
"""

# The client's own functions have no annotations.
# mypy: allow-untyped-calls

import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

import websocket
import yaml
from kubernetes.client.api_client import ApiClient
from kubernetes.client.configuration import Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.config import ConfigException, load_incluster_config, load_kube_config
from kubernetes.stream.ws_client import get_websocket_url, websocket_proxycare
from urllib3.exceptions import HTTPError

from control_plane.config.kubernetes import KubernetesConfig
from control_plane.errors import SandboxFault
from control_plane.sandboxes.kubernetes.job import CONTAINER, Object
from control_plane.sandboxes.runtime import TransientFault

CHECK_THE_CONNECTION = "Check that the cluster is up, and kubernetes.kubeconfig."
_CHECK_THE_ROLE = "Apply deploy/kubernetes/, and check the token and the config; see docs/kubernetes.md."


def _settings(config: KubernetesConfig) -> Any:
    settings = Configuration(retries=0)
    try:
        if config.kubeconfig:
            load_kube_config(str(config.kubeconfig), client_configuration=settings, persist_config=False)
        else:
            load_incluster_config(settings)
    except (ConfigException, OSError, TypeError, ValueError, yaml.YAMLError) as error:
        source = config.kubeconfig or "this pod's service account"
        raise SandboxFault(
            f"No way to the cluster was found in {source}: {type(error).__name__}.",
            "Set kubernetes.kubeconfig to a kubeconfig file; see docs/kubernetes.md.",
        ) from error
    return settings


def _refusal(status: int, body: bytes | None) -> SandboxFault:
    try:
        message = json.loads(body or b"")["message"]
    except ValueError, KeyError, TypeError:
        message = "no reason given"
    reason = f"The Kubernetes API answered {status} ({message})."
    if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return TransientFault(reason, CHECK_THE_CONNECTION)
    return SandboxFault(reason, _CHECK_THE_ROLE)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except websocket.WebSocketBadStatusException as error:
        raise _refusal(error.status_code, error.resp_body) from error
    except (ApiException, HTTPError, OSError, websocket.WebSocketException) as error:
        cause = getattr(error, "reason", None) or error
        raise TransientFault(
            f"The Kubernetes API cannot be reached ({cause}).", CHECK_THE_CONNECTION
        ) from error


class Namespace:
    def __init__(self, config: KubernetesConfig) -> None:
        self._config = config
        self._client: Any = ApiClient(_settings(config))

    def create_job(self, job: Object) -> None:
        self._call("POST", "apis/batch/v1", "jobs", job)

    def delete_jobs(self, **selector: str) -> None:
        self._call("DELETE", "apis/batch/v1", "jobs", {"propagationPolicy": "Background"}, **selector)

    def pod_of(self, job: str) -> Object | None:
        pods = self._call("GET", "api/v1", "pods", labelSelector=f"job-name={job}")["items"]
        return min(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)

    def last_warning(self, about: str) -> Object | None:
        selector = f"involvedObject.name={about},type=Warning"
        return next(reversed(self._call("GET", "api/v1", "events", fieldSelector=selector)["items"]), None)

    def attach(self, pod: str) -> websocket.WebSocket:
        """The client's own `stream` has no time-out, and swaps a method of the shared client."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), "true")
        settings = self._client.configuration
        with _reaching():
            url, headers = self._address(
                "GET", "api/v1", f"pods/{pod}/attach", container=CONTAINER, **streams
            )
            tls = {
                "cert_reqs": ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE,
                "ca_certs": settings.ssl_ca_cert,
                "certfile": settings.cert_file,
                "keyfile": settings.key_file,
                "server_hostname": settings.tls_server_name,
            }
            return websocket.create_connection(
                get_websocket_url(url),
                timeout=self._config.silence_seconds,
                header=headers,
                subprotocols=["v4.channel.k8s.io"],
                sslopt={key: value for key, value in tls.items() if value is not None},
                **websocket_proxycare({}, settings, url, headers),
            )

    def close(self) -> None:
        self._client.close()

    def _address(self, method: str, group: str, path: str, **query: str) -> tuple[str, dict[str, str]]:
        _, url, headers, _, _ = self._client.param_serialize(
            method,
            f"/{group}/namespaces/{self._config.namespace}/{path}",
            query_params=list(query.items()),
            auth_settings=["BearerToken"],
        )
        return url, headers

    def _call(self, method: str, group: str, path: str, body: Object | None = None, **query: str) -> Any:
        with _reaching():
            url, headers = self._address(method, group, path, **query)
            headers["Content-Type"] = "application/json"
            timeout = self._config.silence_seconds
            response = self._client.call_api(method, url, headers, body, _request_timeout=timeout)
            data = response.read()
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise _refusal(response.status, data)
        return json.loads(data)
