"""Reading a call's body or query, with a refusal that names the field at fault."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from control_plane.errors import Refusal
from control_plane.state.request import MAX_NOTE


class DecisionBody(BaseModel):
    decision: Literal["approve", "deny"]
    tree: str | None = None
    note: Annotated[str | None, Field(max_length=MAX_NOTE)] = None


def read_input[Model: BaseModel](model: type[Model], given: bytes | dict[str, str]) -> Model:
    try:
        return model.model_validate_json(given) if isinstance(given, bytes) else model.model_validate(given)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        field = ".".join(map(str, problem["loc"])) or "body"
        raise Refusal(field, f"{field}: {problem['msg']}.", "See docs/api.md.") from error
