"""Fuzz the reader and the placing of hunks: anything but a result or a printable refusal is a finding.

pip install atheris && python -m tests.diffs.fuzz_reader -max_total_time=120
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["control_plane.diffs"]):
    from control_plane.config.gate import DiffConfig
    from control_plane.diffs.budget import Budget
    from control_plane.diffs.intent import Intent
    from control_plane.diffs.reader import read_diff
    from control_plane.errors import Refusal
    from control_plane.git.objects import FILE, Entry, make_object
    from control_plane.text import decode

LIMITS = DiffConfig()
FILES = {"fruit.txt": b"apple\nbanana\ncherry\n", "icon.bin": b"\0\1\2\xff", "run.sh": b"a\na\na"}
BASE = {path: Entry(FILE, make_object("sha1", "blob", data).oid) for path, data in FILES.items()}
BLOBS = {BASE[path].oid: data for path, data in FILES.items()}


def read_and_follow(data):
    try:
        diff = read_diff(decode(data), LIMITS)
        assert read_diff(decode(diff.data), LIMITS).data == diff.data
        Intent(BASE, BLOBS.__getitem__, "sha1", Budget(LIMITS)).follow(diff.sections)
    except Refusal as refusal:
        assert not {"\n", "\r", "\x1b"} & set(refusal.reason + refusal.how_to_fix)


if __name__ == "__main__":
    corpus = Path(tempfile.mkdtemp(prefix="uni-gate-corpus-"))
    for case in json.loads(Path(__file__).with_name("cases.json").read_bytes()):
        (corpus / case["name"]).write_bytes(case["diff"].encode())
    atheris.Setup([*sys.argv, str(corpus)], read_and_follow)
    atheris.Fuzz()
