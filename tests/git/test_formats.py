"""The packs and indexes that we write ourselves, held against git's own."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.git import pack_format
from control_plane.git.index_format import index_rows, make_index, read_index
from control_plane.git.objects import EXECUTABLE, FILE, LINK, Entry, make_object
from control_plane.git.pack_format import make_indexed_pack, read_pack
from control_plane.git.repository import open_repository
from control_plane.text import decode
from tests.effort import examples
from tests.support.repos import Repo

names = st.binary(min_size=1, max_size=12).map(lambda name: "n" + decode(name.translate(None, b"\0/\\")))
paths = st.builds("{}/{}".format, names, names | st.just("long" * 1100))


@pytest.fixture(scope="module", params=["sha1", "sha256"])
def algorithm(request):
    return request.param


@pytest.fixture(scope="module")
def repo(tmp_path_factory, algorithm):
    return Repo.create(tmp_path_factory.mktemp("formats"), None, f"--object-format={algorithm}")


@examples(25)
@given(st.lists(st.binary(max_size=300), max_size=20))
def test_a_pack_s_index_is_the_one_that_git_makes(repo, algorithm, contents):
    objects = [make_object(algorithm, "blob", content) for content in contents]
    pack, index = make_indexed_pack(algorithm, objects)
    repo.write({"ours.pack": pack, "ours.idx": None})
    repo.git("index-pack", "ours.pack")
    assert index == (repo.root / "ours.idx").read_bytes()
    assert set(read_pack(algorithm, pack)) == set(objects)


def test_far_offsets_go_into_their_own_table(repo, algorithm, monkeypatch):
    """Git is told to draw the line as early as we are made to."""
    objects = [make_object(algorithm, "blob", b"%d" % number) for number in range(20)]
    monkeypatch.setattr(pack_format, "_FIRST_FAR_OFFSET", 100)
    pack, index = make_indexed_pack(algorithm, objects)
    repo.write({"ours.pack": pack, "ours.idx": None})
    repo.git("index-pack", "--index-version=2,99", "ours.pack")
    assert index == (repo.root / "ours.idx").read_bytes()


@examples(25)
@given(st.dictionaries(paths, st.sampled_from([FILE, EXECUTABLE, LINK]), min_size=1, max_size=8))
def test_an_index_is_the_one_that_git_makes_and_reads_back(repo, algorithm, modes):
    files = {
        path: Entry(mode, hashlib.new(algorithm, ascii(path).encode()).hexdigest())
        for path, mode in modes.items()
    }
    repo.write({".git/index": None})
    repo.git("update-index", "-z", "--index-info", stdin=index_rows(files))
    index = (repo.root / ".git/index").read_bytes()
    assert (make_index(algorithm, files), read_index(algorithm, index)) == (index, files)


@pytest.mark.parametrize(("folder", "file"), [(0o700, 0o400), (0o2770, 0o440), (0o755, 0o444)])
def test_a_new_pack_is_open_to_those_who_may_read_its_folder(tmp_path, folder, file):
    packs = Repo.create(tmp_path).root / ".git/objects/pack"
    packs.chmod(folder)
    with open_repository(tmp_path) as repository:
        repository.add_objects([make_object("sha1", "blob", b"new")])
    assert [path.stat().st_mode & 0o777 for path in packs.glob("*.[pi]*")] == [file, file]
