"""Any order of calls leaves each request with at most one decision, and each tag with one holder."""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, multiple, rule

from control_plane.checks.bundle_form import make_bundle
from control_plane.checks.proposal import Papers, Proposal
from control_plane.config.load import Config
from control_plane.diffs.reader import read_diff
from control_plane.errors import GateError, Refusal
from control_plane.gate.gate import Gate
from control_plane.git.repository import open_repository
from control_plane.record.signing import SigningKey, create_key
from control_plane.runs.runner import open_runner
from control_plane.state.audit import read_audit
from control_plane.state.database import Database
from control_plane.state.folder import StateFolder
from control_plane.state.history import Filters, matching
from control_plane.state.requests import Requests
from control_plane.state.tokens import Caller
from tests.effort import examples
from tests.support.gate import BASE_FILES, LAUNCHER, REVIEW, SPEC, new_file
from tests.support.repos import Repo

HOLDERS = st.sampled_from(
    [Caller("a", "agent", ""), Caller("b", "operator", ""), Caller("c", "operator", "")]
)


class DeskModel(RuleBasedStateMachine):
    filed = Bundle("filed")

    def __init__(self):
        super().__init__()
        self.stack, self.config, self.expected, self.changes = ExitStack(), Config(), {}, []
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.repo = Repo.create(folder / "repo", BASE_FILES)
        self.repository = self.stack.enter_context(open_repository(self.repo.root))
        self.database = self.stack.enter_context(Database(folder / "db", create=True))
        create_key(folder / "key", folder / "public")
        runner = self.stack.enter_context(open_runner(self.config, self.repository, folder / "state"))
        gate = Gate(
            self.repository,
            self.config,
            self.database,
            SigningKey(folder / "key"),
            runner,
            StateFolder(folder / "out"),
        )
        gate.register.listeners = [self.changes.append]  # So that nothing lands.
        self.desk, self.intake = gate.desk, gate.intake

    def teardown(self):
        self.stack.close()

    @rule(target=filed, holder=HOLDERS, text=st.sampled_from("xyz"), second=st.sampled_from("012"))
    def propose(self, holder, text, second):
        bundle = make_bundle(self.repo.head(), SPEC, LAUNCHER, REVIEW) | {
            "timestamp": f"2027-01-01T00:00:0{second}Z"
        }
        proposal = Proposal(
            holder.name,
            read_diff(new_file("f", text), self.config.diff),
            SPEC,
            LAUNCHER,
            Papers(REVIEW, bundle),
        )
        try:
            request = self.intake.propose(proposal).request
        except Refusal as refusal:
            assert "is taken" in refusal.reason
            return multiple()
        self.expected.setdefault(request.id, "pending")
        return request

    @rule(request=filed, holder=HOLDERS, approve=st.booleans(), right_tree=st.booleans())
    def decide(self, request, holder, approve, right_tree):
        with suppress(GateError):
            self.desk.decide(
                holder, request.id, approve, request.change.tree if right_tree else "0" * 40, None
            )
        if holder.role == "operator" and right_tree and not (approve and holder.name == request.proposer):
            self.expect(request.id, "landing" if approve else "denied")

    @rule(request=filed, holder=HOLDERS)
    def withdraw(self, request, holder):
        with suppress(GateError):
            self.desk.withdraw(holder, request.id)
        if holder.name == request.proposer:
            self.expect(request.id, "withdrawn")

    @rule()
    def edit_the_review(self):
        self.repo.write({REVIEW: self.repo.read(REVIEW) + "More.\n"})
        assert len(self.desk.pending()) == list(self.expected.values()).count("pending")

    def expect(self, request_id, state):
        if self.expected[request_id] == "pending":
            self.expected[request_id] = state

    @invariant()
    def the_database_agrees_with_the_model_and_the_audit_log(self):
        requests = [Requests(self.database).get(each.id) for each in matching(self.database, Filters())]
        assert {request.id: request.state for request in requests} == self.expected
        tags = [request.change.tag for request in requests if request.state in ("pending", "landing")]
        assert len(tags) == len(set(tags))
        moves = len(requests) + sum(request.state != "pending" for request in requests)
        assert len(list(read_audit(self.database))) == len(self.changes) == moves


TestDesk = DeskModel.TestCase
TestDesk.settings = examples(30, stateful_step_count=25)
