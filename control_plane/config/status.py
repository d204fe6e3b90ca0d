"""The section that names the sources of the public status documents."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AnyUrl, HttpUrl, StringConstraints, UrlConstraints, field_validator

from control_plane.config.section import Section

Component = Literal["obs", "restreamer", "phoenix", "colony", "node2"]
ShowField = Literal["air_level", "program_scene", "streaming", "colony_count"]


def _with_port(address: AnyUrl) -> AnyUrl:
    if address.port is None:
        raise ValueError("a tcp:// address needs a port")
    return address


Address = Annotated[
    AnyUrl,
    UrlConstraints(allowed_schemes=["tcp", "http", "https"], host_required=True),
    AfterValidator(_with_port),
]
JsonPointer = Annotated[str, StringConstraints(pattern=r"^(/([^~/]|~[01])*)+$")]


class StatusConfig(Section):
    health: dict[Component, Address] = {}
    """A `tcp://` or `http(s)://` address for each of `obs`, `restreamer`, `phoenix`, `colony` and `node2`."""
    show_state: str | None = None
    """The JSON that holds the show's state: an `http(s)://` URL, or a file (relative to the repository)."""
    show_state_pointers: dict[ShowField, JsonPointer] = {}
    """A JSON pointer for each of `air_level`, `program_scene`, `streaming` and `colony_count`.
    Unset: the top-level key of that name."""
    colony_url: HttpUrl | None = None
    """The colony's base URL. The self-audit asks it for `/internal/self_audit` and `/producer/health`."""
    colony_gate_command: list[str] = []
    """A program and its arguments that print the self-audit's `colony_gate` as JSON. It runs every few
    seconds in the repository's folder, outside any sandbox."""

    @field_validator("show_state")
    @classmethod
    def _file_or_http(cls, source: str | None) -> str | None:
        return str(HttpUrl(source)) if source and "://" in source else source
