"""`/git`, through stock git, and through packets where stock git would not ask."""

import base64
import random
import re

import pytest

from control_plane.clock import now
from control_plane.git.objects import FILE, FOLDER, Entry, make_commit, make_object, make_tree
from control_plane.git.pack_format import make_pack
from control_plane.transport.packets import FLUSH, packet
from tests.support.flow import Clone, FlowGate
from tests.support.gate import LAUNCHER, new_file, running_gate

pytestmark = pytest.mark.xdist_group("git")
SECRET = "the private words\n" * 20


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    env = {"UNI_GATE_BRANCH__OTHERS": '["release/*"]', "UNI_GATE_DIFF__MAX_PUSH_BYTES": str(2 << 20)}
    with running_gate(tmp_path_factory.mktemp("git"), None, FlowGate, env=env) as gate:
        repo = gate.repo
        gate.merge(new_file("merged"))
        repo.git("branch", "release/1")
        repo.git("switch", "-q", "-c", "private")
        gate.private = repo.commit({"folder/secret": SECRET})
        repo.git("switch", "-q", "main")
        repo.write({"fruit.txt": "stashed\n"})
        repo.git("stash")
        names = ("private", "private^{tree}", "private:folder/secret", "stash", "refs/uni/evidence")
        gate.hidden = [repo.git("rev-parse", name) for name in (*names, repo.git("tag"))]
        yield gate


def post(gate, service, body, token=None, **headers):
    password = base64.b64encode(f"x:{token or gate.agent_token}".encode()).decode()
    headers = {
        "Authorization": f"Basic {password}",
        "Content-Type": f"application/x-{service}-request",
    } | headers
    return gate.http.post(f"{gate.url}/git/{service}", content=body, headers=headers)


def push_objects(gate, entries, *objects, parent=None):
    """A commit on the tip whose tree has these entries too."""
    rows = (row.split(maxsplit=3) for row in gate.repo.git("ls-tree", "-z", "main").split("\0")[:-1])
    tree = make_tree("sha1", {name: Entry(mode.lstrip("0"), oid) for mode, _, oid, name in rows} | entries)
    commit = make_commit("sha1", tree.oid, [parent or gate.repo.head()], "Add it\n", now())
    command = packet(f"{'0' * 40} {commit.oid} refs/for/main\0report-status\n".encode())
    return post(gate, "git-receive-pack", command + FLUSH + make_pack("sha1", [*objects, tree, commit])).text


@pytest.mark.parametrize("version", ["0", "1", "2"])
def test_only_the_served_branches_can_be_fetched_by_name_or_by_id(gate, version):
    clone = gate.clone("--config", f"protocol.version={version}")
    listed = [row.split()[1] for row in clone.git("ls-remote").splitlines()]
    assert listed == ["HEAD", "refs/heads/main", "refs/heads/release/1"]
    for name in ("private", "refs/stash", "refs/uni/evidence", *gate.hidden):
        clone.refused("fetch", "origin", name)
    assert not set(gate.hidden) & set(clone.git("cat-file", "--batch-all-objects", "--batch-check").split())


def test_a_hidden_commit_is_not_confirmed_and_opens_no_history(gate):
    want = packet(f"want {gate.repo.head()} multi_ack_detailed\n".encode())

    def answers(oid):
        have, shallow = (packet(f"{word} {oid}\n".encode()) for word in ("have", "shallow"))
        bodies = (want + FLUSH + have + FLUSH, want + shallow + packet(b"deepen 2147483647\n") + FLUSH)
        return [
            post(gate, "git-upload-pack", body, **{"Git-Protocol": "version=2"}).content for body in bodies
        ]

    assert answers(gate.private) == answers("f" * 40) != answers(gate.repo.head())


def test_a_shallow_clone_deepens_fetches_and_pushes(gate):
    clone = gate.clone("--depth", "1")
    clone.commit({"shallow": "1\n"}, "Add a file")
    assert gate.approve(clone.push("shallow"))["merge"]["state"] == "merged"
    clone.git("fetch", "-q", "--unshallow")
    assert clone.git("rev-list", "origin/main") == gate.repo.git("rev-list", "main")


def test_git_needs_a_token_and_a_reviewer_s_only_reads(gate):
    for token in ("uni_agent_guess", gate.add_token("scraper", "metrics")):
        Clone(gate.folder).refused("ls-remote", gate.git_url(token))
    Clone(gate.folder).refused("ls-remote", f"{gate.url}/git")
    clone = gate.clone(token=gate.add_token("critic", "reviewer"))
    clone.commit({"by-a-reviewer": "1\n"})
    assert "403" in clone.refused()
    assert post(gate, "git-receive-pack", FLUSH, **{"Content-Type": "text/plain"}).status_code == 400


def test_several_commits_of_any_bytes_become_one_request_with_the_pushed_tree(gate):
    clone, before = gate.clone(), gate.repo.snapshot()
    odd = {
        "latin-1.txt": b"caf\xe9\r\nno end",
        "noise.bin": random.Random(1).randbytes(1_200_000),
        "empty": b"",
        "run me.sh": ("100755", "\ufefftrue\n"),
        "link": ("120000", "fruit.txt"),
        "na\u00efve/\u6587": "1\n",
    }
    clone.commit(odd, "Add odd files\n\nThey have any bytes.")
    clone.git("mv", "merged", "moved")
    clone.git("commit", "-qm", "Move one")
    request_id = clone.push("odd/ones")
    facts = gate.facts(request_id)
    assert (facts["title"], facts["description"]) == ("Add odd files", "They have any bytes.\n\n* Move one")
    gate.rehearsal(request_id)
    assert gate.repo.snapshot() == before
    gate.approve(request_id)
    assert gate.repo.git("rev-parse", "main^{tree}") == facts["tree"] == clone.git("rev-parse", "HEAD^{tree}")
    assert Clone(gate.repo.root).attempt("cat-file", "-e", clone.head()).returncode


def test_a_push_to_one_s_own_topic_supersedes_and_the_same_push_repeats(gate):
    clone, other = gate.clone(), gate.clone(token=gate.add_token("other", "agent"))
    clone.commit({"draft": "1\n"})
    other.commit({"draft": "theirs\n"})
    first, theirs = clone.push("draft"), other.push("draft")
    assert clone.push("draft") == first
    clone.commit({"draft": "2\n"})
    second = clone.push("draft")
    assert [gate.facts(each)["state"] for each in (first, theirs, second)] == [
        "superseded",
        "pending",
        "pending",
    ]
    gate.decide(second, "deny", note="Not this way.")
    assert "Not this way." in clone.refused("push", "origin", "HEAD:refs/for/main/draft")


def test_a_branch_merged_into_the_change_is_not_part_of_it(gate):
    clone = gate.clone()
    clone.commit({"mine": "1\n"}, "Add mine")
    gate.repo.commit({"theirs": "1\n"}, "Add theirs")
    clone.git("pull", "-q", "--no-rebase", "--no-edit")
    facts = gate.facts(clone.push("merged"))
    assert (facts["title"], [file["path"] for file in facts["files"]]) == ("Add mine", ["mine"])


@pytest.mark.parametrize(
    ("files", "refspecs", "cause"),
    [
        ({"a": "1\n"}, "HEAD:main", "never moves a branch"),
        ({"a": "1\n"}, ":release/1", "never moves a branch"),
        ({"a": "1\n"}, "HEAD:refs/tags/v1", "never moves a branch"),
        ({"a": "1\n"}, "+HEAD:refs/uni/evidence", "never moves a branch"),
        ({"a": "1\n"}, "HEAD:refs/for/main/a HEAD:refs/for/main/b", "takes one push"),
        ({"a": "1\n"}, "HEAD:refs/for/private", "serves no branch"),
        ({"a": "1\n"}, "HEAD:refs/for/main/a%submit", "A topic has"),
        ({"a": "1\n"}, "HEAD~:refs/for/main", "no commit beyond"),
        ({}, "HEAD:refs/for/main", "change nothing"),
        ({LAUNCHER: "true\n"}, "HEAD:refs/for/main", LAUNCHER),
        ({"out": ("120000", "../../etc/passwd")}, "HEAD:refs/for/main", "out"),
        (
            {"big": random.Random(2).randbytes(3 << 20)},
            "HEAD:refs/for/main",
            "too large: it has over 2,097,152 bytes",
        ),
        ({"zeros": bytes(50 << 20)}, "HEAD:refs/for/main", "once unpacked"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_is_git_s_own_error_with_the_cause_and_the_next_step(gate, files, refspecs, cause):
    clone, before = gate.clone(), gate.repo.snapshot()
    clone.commit(files)
    said = clone.refused("push", "origin", *refspecs.split())
    assert cause in re.search(r"\[remote rejected\].*", said)[0]
    assert (
        len(
            [
                line
                for line in said.splitlines()
                if line.removeprefix("remote:").strip() and line.startswith("remote:")
            ]
        )
        == 2
    )
    assert gate.repo.snapshot() == before


def test_a_push_cannot_name_a_hidden_object_and_learns_nothing_by_trying(gate):
    blob, folder = (gate.repo.git("rev-parse", f"private:{path}") for path in ("folder/secret", "folder"))
    new = make_object("sha1", "blob", b"new\n")
    for attempt, real in (
        (lambda oid: push_objects(gate, {"stolen": Entry(FILE, oid)}), blob),
        (lambda oid: push_objects(gate, {"stolen": Entry(FOLDER, oid)}), folder),
        (lambda oid: push_objects(gate, {"own": Entry(FILE, new.oid)}, new, parent=oid), gate.private),
    ):
        assert "branches do not reach" in attempt(real)
        assert attempt(real) == attempt("f" * 40)
    assert "ok refs/for/main" in push_objects(
        gate, {"copy": Entry(FILE, gate.repo.git("rev-parse", "main:fruit.txt"))}
    )


def test_a_tiny_pack_that_names_a_billion_files_is_refused(gate):
    objects = [make_object("sha1", "blob", b"x\n")]
    for depth in range(9):
        objects.append(
            make_tree("sha1", dict.fromkeys("abcdefghij", Entry(FOLDER if depth else FILE, objects[-1].oid)))
        )
    assert "too large" in push_objects(gate, {"bomb": Entry(FOLDER, objects[-1].oid)}, *objects)


def test_propose_sends_the_current_branch_s_commits_or_a_titled_diff(gate):
    clone = gate.clone()
    env = {"UNI_GATE_URL": gate.url, "UNI_GATE_STATE": str(gate.folder / "none")}

    def propose(*options, **more):
        return gate.cli("propose", "--wait", "0", *options, cwd=clone.root, env=env, **more)

    assert "no commit beyond" in propose(status=1).stderr
    assert "Give --title" in propose(stdin=new_file("piped"), status=1).stderr
    clone.commit({"local.bin": b"\xff\0"}, "Add it locally\n\nBecause.")
    gate.repo.commit({"unfetched": "1\n"})
    ids = [
        re.search(r"pending: (\w+)", done.stdout)[1]
        for done in (propose(status=3), propose("--title", "Piped", stdin=new_file("piped"), status=3))
    ]
    assert [
        (facts["title"], facts["description"], facts["file_count"]) for facts in map(gate.facts, ids)
    ] == [
        ("Add it locally", "Because.", 1),
        ("Piped", "", 1),
    ]


@pytest.mark.parametrize("pulls", [True, False])
def test_work_that_goes_on_from_merged_commits_does_not_take_their_title(open_flow, pulls):
    gate = open_flow()
    clone = gate.clone()
    clone.commit({"one": "1\n"}, "Add one")
    clone.commit({"one": "one\n"}, "Spell it out")
    assert gate.approve(clone.push("one"))["merge"]["state"] == "merged"
    if pulls:
        clone.git("pull", "-q", "--no-rebase", "--no-edit")
    clone.commit({"two": "2\n"}, "Add two")
    clone.commit({"two": "two\n"}, "Spell it out")
    facts = gate.facts(clone.push("two"))
    assert (facts["title"], facts["description"]) == ("Add two", "* Spell it out")
