"""Reading the JSON files that an entry holds beside its attestation."""

from pydantic import BaseModel, ValidationError

from control_plane.errors import GateError


def read_json[Model: BaseModel](model: type[Model], content: bytes, what: str) -> Model:
    try:
        return model.model_validate_json(content)
    except ValidationError as error:
        raise GateError(f"{what} cannot be read.", "Do not trust it.") from error
