"""Reading `config.toml`, with the environment on top."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from control_plane.config.branch import BranchConfig, RecordConfig
from control_plane.config.gate import (
    DiffConfig,
    NotifyConfig,
    PolicyConfig,
    RequestsConfig,
    ServerConfig,
    WebhookConfig,
)
from control_plane.config.kubernetes import KubernetesConfig
from control_plane.config.proof import ProofConfig
from control_plane.config.sandbox import LauncherConfig, SandboxConfig
from control_plane.config.status import StatusConfig
from control_plane.errors import GateError


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="UNI_GATE_",
        env_nested_delimiter="__",
        env_nested_max_split=1,
        frozen=True,
        hide_input_in_errors=True,
    )

    format: Literal[1] = 1
    branch: BranchConfig = Field(default_factory=BranchConfig)
    proof: ProofConfig = Field(default_factory=ProofConfig)
    record: RecordConfig = Field(default_factory=RecordConfig)
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig)
    launcher: LauncherConfig = Field(default_factory=LauncherConfig)
    kubernetes: KubernetesConfig = Field(default_factory=KubernetesConfig)
    diff: DiffConfig = Field(default_factory=DiffConfig)
    policy: PolicyConfig = Field(default_factory=PolicyConfig)
    requests: RequestsConfig = Field(default_factory=RequestsConfig)
    server: ServerConfig = Field(default_factory=ServerConfig)
    webhook: WebhookConfig = Field(default_factory=WebhookConfig)
    notify: NotifyConfig = Field(default_factory=NotifyConfig)
    status: StatusConfig = Field(default_factory=StatusConfig)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_config(path: Path | None) -> Config:
    """The config in `path`, or the defaults if there is no path."""
    fix = f"Correct {path or 'the environment'} or the UNI_GATE_ variable; see docs/configuration.md."
    try:
        written: dict[str, Any] = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
        if private := [key for key in written if key.startswith("_")]:  # These would steer the library.
            raise GateError(f"The config is not valid: {private[0]}: unknown key.", fix)
        return Config(**written)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise GateError(f"The config is not valid TOML in UTF-8: {error}.", fix) from error
    except SettingsError as error:
        raise GateError(f"A UNI_GATE_ variable for a list or a table is not JSON: {error}.", fix) from error
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: "
            + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        )
        raise GateError(f"The config is not valid: {problems}.", fix) from error
