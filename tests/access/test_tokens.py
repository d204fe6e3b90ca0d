import base64

import pytest

from control_plane.errors import GateError


def test_a_token_names_its_holder_until_it_is_revoked_and_others_live_on(tokens):
    first, second = tokens.add("first", "agent"), tokens.add("second", "operator")
    holder = tokens.holder_of(first)
    assert (holder.name, holder.role) == ("first", "agent")
    assert tokens.holder_of(holder.digest) is tokens.holder_of(first[:-1]) is tokens.holder_of("") is None
    tokens.revoke("first")
    tokens.add("first", "operator")
    assert tokens.holder_of(first) is tokens.holder_by_digest(holder.digest) is None
    assert tokens.holder_of(second).name == "second"
    assert [(row["name"], bool(row["revoked_at"])) for row in tokens.listed()] == [
        ("first", True),
        ("second", False),
        ("first", False),
    ]


def test_a_token_has_256_random_bits_and_is_never_stored(tokens, tmp_path):
    secret = tokens.add("a", "agent").removeprefix("uni_agent_")
    assert len(base64.urlsafe_b64decode(f"{secret}==")) >= 32
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("name", ["", "(local)", "-a", "a b", "a\n", "\u0430", "a" * 65, "taken"])
def test_a_name_that_is_odd_or_in_use_is_refused(tokens, name):
    tokens.add("taken", "agent")
    with pytest.raises(GateError):
        tokens.add(name, "operator")
    assert len(tokens.listed()) == 1


def test_revoking_a_name_without_a_live_token_is_an_error(tokens):
    with pytest.raises(GateError, match="No live token"):
        tokens.revoke("nobody")
