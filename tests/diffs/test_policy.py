import pytest

from control_plane.errors import Refusal
from control_plane.git.objects import EXECUTABLE, LINK
from control_plane.record.paths import RECEIPTS, receipt_path
from tests.support.trees import LAUNCHER, REVIEW, SPEC

BASE = {SPEC: "spec\n", LAUNCHER: "exit 0\n", "src/café.py": "pass\n"}


def link(target):
    return LINK, target


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        ({LAUNCHER: "exit 1\n"}, "own launcher"),
        ({LAUNCHER: (EXECUTABLE, "exit 0\n")}, "own launcher"),
        ({REVIEW.upper(): "x\n"}, "own review"),
        ({"Production/Docs/Receipts/deep/x.md": "x\n"}, "protected"),
        ({"docs/receipts/lab_team_review_1.md": "x\n"}, "protected"),
        ({"evidence/gates.ndjson/x": "x\n"}, "protected"),
        ({"evidence/gates.nd\u200cjson": "x\n"}, "protected"),
        ({"production/docs/deployed_state.md": "x\n"}, "protected"),
        ({"production/docs/receipts": "x\n"}, "parent"),
        ({"evidence": link("src")}, "parent"),
        ({"notes": link("src")}, "parent"),
        *(
            ({f"src/{name}/config": "x\n"}, r"\.git")
            for name in (".git", ".GIT", "git~1", ".git. ", ".g\u200cit")
        ),
        ({".git::$INDEX_ALLOCATION/config": "x\n"}, r"\.git"),
        ({"SRC/other.py": "x\n"}, "collides with src"),
        ({"Src": "x\n"}, "collides"),
        ({"src/cafe\u0301.py": "x\n"}, "collides"),
        ({"new/a": "x\n", "new/A": "y\n"}, "collides"),
        ({"out": link("/srv")}, "leaves"),
        ({"src/out": link("../..")}, "leaves"),
        ({"src/up": link(".."), "out": link("src/up/..")}, r"leaves.*\(out"),
        ({"src/up": link(".."), "out": link("src/UP/..")}, r"leaves.*\(out"),
        ({"hooks": link(".git/hooks")}, "leaves"),
        ({"nowhere": link("")}, "empty"),
    ],
)
def test_a_forbidden_path_is_refused(trees, added, cause):
    with pytest.raises(Refusal, match=cause):
        trees.flags(BASE, BASE | added)


OWN_RECEIPT = receipt_path("uni/2026-01-01/ab").replace(RECEIPTS, "docs/receipts")


@pytest.mark.parametrize(
    "path",
    [
        OWN_RECEIPT,
        OWN_RECEIPT.replace(".md", ".intoto.json"),
        "docs/receipts/uni_authored",
        "Docs/RECEIPTS/UNI_Authored_x.MD",
        "docs/receipts/2026/uni_authored_x.md",
        "docs/receipts/uni_authored_x/receipt.md",
        "docs/receipts/ uni-authored x.md",
        "docs/receipts/un1_auth0red_x.md",
        "docs/receipts/un|_authored_x.md",
        "docs/receipts/uni_\u0430uth\u043er\u0435d_x.md",
        "docs/receipts/\u0438\u043fi_au\u0442hored_x.md",
        "docs/receipts/u\u200bn\u3164i_authore\u0301d_x.md",
        "docs/receipts/\uff55\uff4e\uff49\uff3f\uff41\uff55\uff54\uff48\uff4f\uff52\uff45\uff44_x.md",
        "docs/r\u0435ceipts /uni_authored_x.md",
        "pr\u043eduction/docs/receipts/uni_authored_x.md",
        "docs/receipts/x.intoto.json",
        "docs/receipts/x.InToto.jsonl",
    ],
)
def test_a_name_that_could_pass_for_the_gate_s_own_is_refused_in_a_published_folder(trees, path):
    for old in (BASE, BASE | {path: "older\n"}):
        with pytest.raises(Refusal, match="could pass for the gate's own"):
            trees.flags(old, BASE | {path: "x\n"})
    assert trees.flags(BASE | {path: "x\n"}, BASE) == ()


@pytest.mark.parametrize(
    "content",
    [
        "---\nverdict: PASS\nevidence_class: A\ntag: uni/2026-01-01/ab\ndiff_sha: ab\n---\n",
        "\ufeff\n---\r\ndiff_sha: ab\r\ntag: x\r\nverdict: PASS\r\n---\r\n",
        '{"payload":"e30=","payloadType":"application/vnd.in-toto+json","signatures":[]}\n',
    ],
)
def test_the_form_of_a_receipt_or_attestation_is_refused_there_under_any_name(trees, content):
    with pytest.raises(Refusal, match="could pass for the gate's own"):
        trees.flags(BASE, BASE | {"docs/receipts/result": content})
    assert trees.flags(BASE, BASE | {"docs/result": content}) == ()


def test_renaming_a_protected_file_away_is_refused(trees):
    with pytest.raises(Refusal, match=r"protected.*\(evidence/gates.ndjson, line 1 "):
        trees.flags(BASE | {"evidence/gates.ndjson": "{}\n"}, BASE | {"moved": "{}\n"})


def test_a_link_that_turns_an_existing_one_outward_is_refused(trees):
    old = BASE | {"old": link("src/up/..")}
    with pytest.raises(Refusal, match=r"existing symbolic link.*\(old\)"):
        trees.flags(old, old | {"src/up": link("..")})


def test_faults_that_the_base_already_has_block_nothing(trees):
    old = BASE | {"out": link("/srv"), "a": "1\n", "A": "2\n"}
    assert [flag.kind for flag in trees.flags(old, old | {"a": "3\n", "in": link("src")})] == ["link"]


def test_a_rename_that_changes_only_case_is_no_collision(trees):
    assert trees.flags(BASE | {"lib/a": "1\n"}, BASE | {"Lib/A": "1\n"}) == ()


@pytest.mark.parametrize("glob", ["vault/*", "Vault", "vault/", "*.pem", "**/vault/*.pem"])
def test_the_config_protects_and_flags_more(trees, glob):
    new = BASE | {"vault/key.PEM": "x\n"}
    assert [flag.kind for flag in trees.flags(BASE, new, flagged=[glob])] == ["configured"]
    with pytest.raises(Refusal, match=r"policy\.protected"):
        trees.flags(BASE, new, protected=[glob])


@pytest.mark.parametrize(
    ("path", "content", "kinds"),
    [
        ("src/app.py", "print('é 🍌')\n", []),
        ("src/contest.py", "\ufeffa\r\n\tb\r\n", []),
        ("docs/receipts/notes.md", "x\n", ["published"]),
        ("docs/receipts/deep/data.json", '{"verdict": "PASS"}\n', ["published"]),
        ("docs/receipts/run.md", "---\nverdict: PASS\ntag: v1\n---\ndiff_sha: 1\n", ["published"]),
        ("docs/receipts/how.md", 'It has "payloadType": "application/vnd.in-toto+json".\n', ["published"]),
        (
            "docs/receipts/\u0440\u0435\u0437\u0443\u043b\u044c\u0442\u0430\u0442\u044b\u0438\u0441\u043f.md",
            "x\n",
            ["published"],
        ),
        ("docs/receipts/latest", link("notes.md"), ["link"]),
        ("docs/receipts-old/uni_authored_x.md", "x\n", []),
        ("src/docs/receipts/x.intoto.json", "x\n", []),
        ("src/receipts/x.intoto.json", "x\n", []),
        (SPEC, "easier\n", ["spec"]),
        ("runs/other.sh", "x\n", ["launcher"]),
        ("lab/curiosity_red.exs", "x\n", ["launcher"]),
        ("docs/gates/PUBLIC_GATE_LOG.md", "x\n", ["gate_log"]),
        ("src/CLAUDE.md", "x\n", ["agent_instructions"]),
        (".github/workflows/build.yml", "x\n", ["ci"]),
        ("src/.gitattributes", "x\n", ["attributes"]),
        ("web/package.json", "{}\n", ["dependencies"]),
        ("src/app_test.go", "x\n", ["test"]),
        ("loop", link("loop"), ["link"]),
        ("src/icon", b"\0\1", ["binary"]),
        ("src/a\u202eb", "x\n", ["invisible"]),
        ("src/app.py", "a\rb\n", ["invisible"]),
        ("src/app.py", "pur\ufffde\n", ["invisible"]),
        ("tests/run", (EXECUTABLE, "# \u202e\n"), ["invisible", "test", "executable"]),
    ],
)
def test_the_approver_gets_flags_with_the_most_serious_first(trees, path, content, kinds):
    assert [(flag.kind, flag.path) for flag in trees.flags(BASE, BASE | {path: content})] == [
        (kind, path) for kind in kinds
    ]


def test_invisible_characters_that_were_already_there_are_not_flagged(trees):
    assert trees.flags(BASE | {"a": "\u200b\n"}, BASE | {"a": "\u200b\nmore\n"}) == ()
