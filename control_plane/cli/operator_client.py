"""The decision API, as the operator's commands use it."""

from dataclasses import dataclass
from pathlib import Path

from control_plane.cli.client import Client, connect
from control_plane.gate.views import Detail, Summary, Texts


@dataclass(frozen=True)
class OperatorClient:
    client: Client

    def requests(self, **filters: object) -> tuple[list[Summary], int | None]:
        """With the number of all that match, if the list is a page of them."""
        answer = self.client.api(None, "", body=None, **filters)
        return [Summary.model_validate(each) for each in answer["proposals"]], answer.get("total")

    def detail(self, request_id: str, wait_seconds: float = 0) -> Detail:
        return Detail.model_validate(self.client.api(request_id, wait_seconds=wait_seconds))

    def texts(self, request: Summary) -> Texts:
        return Texts.model_validate(self.client.api(request.request_id, "texts"))

    def act(self, request_id: str, action: str) -> Summary:
        return Summary.model_validate(self.client.api(request_id.removeprefix("refs/tags/"), action, body={}))

    def parts(self, request: Summary, kind: str) -> dict[str, str]:
        return dict(self.client.api(request.request_id, kind))

    def decide(self, request: Summary, decision: str, note: str | None) -> Summary:
        body = {"decision": decision, "tree": request.tree, "note": note}
        return Summary.model_validate(self.client.api(request.request_id, "decision", body=body))


def connect_operator(repo: Path) -> OperatorClient:
    return OperatorClient(connect(repo, "operator"))
