"""What may pass from a status source to the public: named fields, each with a narrow type."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    FiniteFloat,
    NonNegativeInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from control_plane.config.status import ShowField
from control_plane.publishing.sources import SourceFault

# No dot, colon or slash, so that neither an address nor a path can pass for a label.
Label = Annotated[str, StringConstraints(pattern=r"^[\w -]+$", max_length=64)]
# Compiled, so that Python matches it. Pydantic's own engine would take 10 MB for the counted `\w`.
Digest = Annotated[str, StringConstraints(pattern=re.compile(r"^(sha256:)?\w{1,128}\Z"))]
Moment = Annotated[
    str, StringConstraints(pattern=r"^\d{4}-\d\d-\d\d[Tt ][\d:.]{5,18}([Zz]|[+-][\d:]{2,5})?$")
]
_RELATIVE_PATH = re.compile(r"(\w[\w.-]{0,99}/){0,20}\w[\w.-]{0,99}")
_MAX_SCENE_NAME = 100


class OnChip(BaseModel):
    emu_flavor: Label
    schedulers_online: NonNegativeInt
    logical_processors: NonNegativeInt | Literal["unknown"] | None
    dirty_cpu_schedulers: NonNegativeInt


class Kin(BaseModel):
    id: int | Label | None = None
    kin: int | Label | None = None
    active_organs: list[Label] | None = None
    novelty_gain: FiniteFloat | None = None
    memory_bin_path: str | None = None
    memory_bin_sha256: Digest | None = None
    memory_bin_size_bytes: NonNegativeInt | None = None
    last_saved_utc: Moment | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_outside_path(cls, row: Any) -> Any:
        path = row.get("memory_bin_path") if isinstance(row, dict) else None
        if isinstance(path, str) and not _RELATIVE_PATH.fullmatch(path.removeprefix("./")):
            return {key: value for key, value in row.items() if key != "memory_bin_path"}
        return row


class ColonyAudit(BaseModel):
    jit_active: bool
    on_chip: OnChip
    board_snapshot_hash: Digest | None
    kins: list[Kin]


class Phoenix(BaseModel):
    producer_up: bool
    director_up: bool
    driver: Label | None
    verdict: Label


class ColonyGate(BaseModel):
    colony_count: NonNegativeInt
    rcon_players: Annotated[
        NonNegativeInt,
        BeforeValidator(lambda players: len(players) if isinstance(players, list) else players),
    ]
    director_present: bool
    verdict: Label


class ShowState(BaseModel):
    air_level: Annotated[
        Literal["OFF", "REHEARSAL", "LIVE"], BeforeValidator(lambda x: str(x).strip().upper())
    ]
    program_scene: str
    streaming: bool
    colony_count: NonNegativeInt


def allowed_fields(model: type[BaseModel], document: object) -> dict[str, Any]:
    """The fields of `document` that `model` names. All others are dropped."""
    try:
        return model.model_validate(document).model_dump(exclude_unset=True)
    except ValidationError as error:
        place = error.errors()[0]["loc"]  # Made of our own field names, since no model has a mapping.
        raise SourceFault(f"has no valid {place[0]}" if place else "is not a JSON object") from error


def show_state(document: object, pointers: Mapping[ShowField, str], scenes: list[str]) -> dict[str, Any]:
    values = {name: _follow(document, pointers.get(name, f"/{name}")) for name in get_args(ShowField)}
    if isinstance(values["colony_count"], bool):
        raise SourceFault("has no valid colony_count")
    state = allowed_fields(ShowState, values)
    shown = state["program_scene"].strip()
    known = [shown] if shown in scenes else [scene for scene in scenes if scene.lower() == shown.lower()]
    if len(known) != 1:
        raise SourceFault("has a program_scene that is not a known scene")
    return state | {"program_scene": known[0]}


def scene_names(templates: object) -> list[str]:
    """The names in `groups[].scenes`, in order and once each. A scene is a name, or an object with one."""
    names = []
    for group in _list_at(templates, "groups"):
        for scene in _list_at(group, "scenes"):
            name = scene.get("name") if isinstance(scene, dict) else scene
            if not (
                isinstance(name, str) and 0 < len(name.strip()) <= _MAX_SCENE_NAME and name.isprintable()
            ):
                raise SourceFault("has a scene that is not a short name")
            names.append(name.strip())
    return list(dict.fromkeys(names))


def _list_at(document: object, key: str) -> list[object]:
    found = _follow(document, f"/{key}")
    if not isinstance(found, list):
        raise SourceFault(f"lacks a list of {key}")
    return found


def _follow(value: object, pointer: str) -> object:
    """What a JSON pointer (RFC 6901) points at, or None."""
    for token in pointer.split("/")[1:]:
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(token.replace("~1", "/").replace("~0", "~")) if isinstance(value, dict) else None
    return value
