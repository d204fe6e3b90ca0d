"""`sync`."""

from control_plane.cli.options import HERE, AcceptGap, Json, Keys, Repo
from control_plane.cli.terminal import note, print_json, say
from control_plane.errors import GateError
lazy from control_plane.cli.opening import open_local_gate
lazy from control_plane.gate.recovery import CHECK_THE_TOKENS
lazy from control_plane.git.location import locate
lazy from control_plane.git.repository import open_repository
lazy from control_plane.record.signing import read_public_key
lazy from control_plane.recording.sync import sync_clone, sync_gate
lazy from control_plane.state.folder import state_folder_of


def sync(key: Keys = None, accept_gap: AcceptGap = False, repo: Repo = HERE, as_json: Json = False) -> None:
    """Restore the record's refs and files from what is left."""
    keys = [read_public_key(path) for path in key or []]
    if state_folder_of(locate(repo)).exists():
        with open_local_gate(repo) as gate:
            before = gate.recorder.journal.recovered_at()
            synced = sync_gate(gate.repository, gate.recorder, keys, accept_gap)
            if gate.recorder.journal.recovered_at() != before:
                note(
                    f"The state was older than the record, so its open requests end. {CHECK_THE_TOKENS}",
                    "yellow",
                )
    elif keys and not accept_gap:
        with open_repository(repo) as repository:
            synced = sync_clone(repository, keys)
    else:
        raise GateError(
            "There is no gate here, so there is no key to verify the record with.",
            "Give --key the gate's public-key.pem, or set UNI_GATE_STATE. Only a gate can accept a gap.",
        )
    if as_json:
        print_json(synced._asdict())
    else:
        lines = [
            *(f"restored {name}" for name in synced.restored),
            *(f"verified {name}" for name in synced.taken_in),
        ]
        say("\n".join(lines) or "Nothing was missing.")
    if synced.differing:
        raise GateError(
            f"These differ from the signed evidence, and were left alone: {', '.join(synced.differing)}.",
            "Look at them, delete them, and run `uni-gate sync` again.",
        )
