"""The sections that govern proposals and the server."""

from typing import Annotated

from pydantic import Field, HttpUrl, PositiveFloat, PositiveInt, SecretStr

from control_plane.config.section import MIB, Section


class DiffConfig(Section):
    max_bytes: PositiveInt = 3 * MIB
    """The largest diff."""
    max_files: PositiveInt = 5000
    """The most files in one diff."""
    max_inflated_bytes: PositiveInt = 64 * MIB
    """The most that a diff's binary sections and copies may grow to."""
    max_touched_bytes: PositiveInt = 256 * MIB
    """The most that the files which one diff names may weigh before it, together."""
    max_push_bytes: PositiveInt = 64 * MIB
    """The largest push, both as it is sent and unpacked. It holds each changed file whole."""


class PolicyConfig(Section):
    protected: list[str] = []
    """More globs that no diff may touch. Case is ignored, and `*` also matches `/`."""
    flagged: list[str] = []
    """More globs to flag to the approver."""
    independent_review: bool = False
    """Whether a request needs a review by someone other than its approver."""


class RequestsConfig(Section):
    max_pending_per_agent: PositiveInt = 200
    """The most undecided requests that one token may have."""
    max_daily_mib_per_agent: PositiveInt = 1024
    """The most that one token's diffs, papers and refusals may add to the database in a day (UTC)."""
    expire_hours: PositiveFloat = 24
    """How long a request waits for a decision."""
    max_document_bytes: PositiveInt = 8 * MIB
    """The largest spec, launcher or review."""
    max_bundle_bytes: PositiveInt = 65536
    """The largest evidence bundle, as canonical JSON."""


class ServerConfig(Section):
    allowed_hosts: list[str] = []
    """Host names that the server answers to, besides loopback, `--host` and that of `url`."""
    url: HttpUrl | None = None
    """The address at which people reach the console, for links. Unset: the listening address."""
    public_root: str | None = None
    """The folder to publish into. Unset: `public` in the state folder."""
    max_wait_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 50
    """The longest that an agent program's MCP call waits, whatever it asks for. Many give up after 60 s."""


class WebhookConfig(Section):
    url: HttpUrl | None = None
    """Gets a JSON POST when a request waits, lands or moves through the merge queue."""


class NotifyConfig(Section):
    urls: list[SecretStr] = []
    """Apprise URLs, each of which is told the same events, with the title. They need the extra `notify`."""
