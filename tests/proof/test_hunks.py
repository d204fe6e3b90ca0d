import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.git.repository import open_repository
from control_plane.git.workbench import Workbench
from control_plane.proving.variants import Variants
from tests.effort import examples
from tests.support.repos import Repo

GAP = "".join(f"gap{number} = 0\n" for number in range(8))
pieces = st.sampled_from(["", "a\n", "b\r\n", "a\nc\n", "@@ -1 +1 @@\n", "\\ x\n", "\x0c\r\n"])


@pytest.fixture(scope="module")
def hunks_between(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("hunks"), {"README": "x"})

    def between(before, after):
        """Each hunk's place, with the files that differ from `after` once it is undone."""
        trees = []
        for files in (before, after):
            repo.git("rm", "-rqf", "--ignore-unmatch", ".")
            repo.write(files)
            repo.git("add", "-A")
            trees.append(repo.git("write-tree"))
        variants, found = Variants(Workbench(repository.store), *trees, []), {}
        for hunk in variants.hunks():
            undone = variants.without(hunk)
            bench = Workbench(repository.store, undone.objects)
            found[hunk.place.path, hunk.place.line] = {
                path: new and bench.read(new.oid).decode()
                for path, _, new in bench.differences(trees[1], undone.tree)
            }
        return found

    with open_repository(repo.root) as repository:
        yield between


@examples(20)
@given(st.tuples(pieces, pieces), st.tuples(pieces, pieces), st.booleans(), st.booleans())
def test_undoing_a_hunk_restores_its_own_lines_and_no_others(hunks_between, tops, ends, cut_old, cut_new):
    old_end, new_end = (
        f"{end}last" if cut else end for end, cut in zip(ends, (cut_old, cut_new), strict=True)
    )
    found = hunks_between({"data": tops[0] + GAP + old_end}, {"data": tops[1] + GAP + new_end})
    expected = [tops[0] + GAP + new_end] * (tops[0] != tops[1]) + [tops[1] + GAP + old_end] * (
        old_end != new_end
    )
    assert [files["data"] for files in found.values()] == expected


def test_an_added_a_deleted_and_a_renamed_file_are_one_hunk_each(hunks_between):
    assert hunks_between({"gone": "1\n", "old": GAP}, {"fresh": "2\n", "né w": GAP}) == {
        ("fresh", 1): {"fresh": None},
        ("gone", 1): {"gone": "1\n"},
        ("né w", 1): {"né w": None, "old": GAP},
    }


def test_tests_documents_comments_and_docstrings_are_left_out(hunks_between):
    code = f'"""Old."""\n{GAP}# old\n{GAP}text = """\n# old\n"""\n'
    before = {"a.py": code, "README.md": "old\n", "tests/test_a.py": "old = 1\n", "setup.cfg": "old\n"}
    after = {path: text.replace("old", "new").replace("Old", "New") for path, text in before.items()}
    assert list(hunks_between(before, after)) == [("a.py", 20)]
