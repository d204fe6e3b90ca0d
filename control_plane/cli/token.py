"""`token`."""

from typing import Annotated, Literal

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.terminal import note, print_json, print_table, say
lazy from control_plane.state.database import Database
lazy from control_plane.state.folder import find_state
lazy from control_plane.state.tokens import Tokens

token_commands = typer.Typer(no_args_is_help=True, help="Add, list and revoke named tokens.")
Name = Annotated[str, typer.Argument(help="The holder's name, as receipts will show it.")]


def _database(repo: Repo) -> Database:
    return Database(find_state(repo).database)


@token_commands.command("add")
def add_token(
    name: Name,
    role: Annotated[
        Literal["agent", "operator", "reviewer", "metrics"], typer.Option(help="What the holder may do.")
    ],
    email: Annotated[
        str | None, typer.Option(help="The address for the commits that the holder authors.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Make a token, and show it this once."""
    with _database(repo) as database:
        token = Tokens(database).add(name, role, email)
    if as_json:
        print_json({"name": name, "role": role, "token": token})
    else:
        say(token)
        note(f"This {role} token is shown only now.")


@token_commands.command("list")
def list_tokens(repo: Repo = HERE, as_json: Json = False) -> None:
    """List the tokens' names and roles."""
    with _database(repo) as database:
        tokens = Tokens(database).listed()
    if as_json:
        print_json({"tokens": tokens})
    else:
        print_table(
            ("NAME", "ROLE", "CREATED", "REVOKED", "EMAIL"), (list(token.values()) for token in tokens)
        )


@token_commands.command("revoke")
def revoke_token(name: Name, repo: Repo = HERE, as_json: Json = False) -> None:
    """Revoke a token at once, with its console sessions."""
    with _database(repo) as database:
        Tokens(database).revoke(name)
    if as_json:
        print_json({"name": name, "revoked": True})
    else:
        say(f"Revoked {name}.")
