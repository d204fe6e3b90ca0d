"""Checking a value against one of the schemas in this folder."""

import json
import reprlib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from referencing import Registry, Resource

_MAX_MESSAGE = 200
_STOCK_FORMATS = FormatChecker(["date", "date-time"])  # KeyError if a checker is not installed.
_FORMATS = FormatChecker([])
_EXAMPLES = {"date": "2026-07-13", "date-time": "2026-07-13T09:30:00Z"}


class Problem(NamedTuple):
    field: str | None
    """The top-level property at fault, or None if it is the value as a whole."""
    message: str


def load_schema(name: str) -> dict[str, Any]:
    schema: dict[str, Any] = json.loads(files("schemas").joinpath(f"{name}.schema.json").read_bytes())
    return schema


def problems(name: str, instance: object, variant: str | None = None) -> list[Problem]:
    """Every way in which `instance` breaks the schema, or its `$defs` entry `variant`, sorted by field."""
    try:
        errors = _validator(name, variant).iter_errors(instance)
        found = {_problem(path, fault) for error in errors for path, fault in _faults(error)}
    except RecursionError:
        return [Problem(None, "the value is nested too deeply")]
    return sorted(found, key=lambda problem: (problem.field or "", problem.message))


@cache
def _validator(name: str, variant: str | None) -> Draft202012Validator:
    schema = load_schema(name)
    registry = Registry().with_resource(schema["$id"], Resource.from_contents(schema))
    # A variant refers back to `#`, so it is reached through the document and never cut out of it.
    entry = {"$ref": f"{schema['$id']}#/$defs/{variant}"} if variant else schema
    return Draft202012Validator(entry, registry=registry, format_checker=_FORMATS)


@_FORMATS.checks("date")
def _is_date(value: object) -> bool:
    return _STOCK_FORMATS.conforms(value, "date")


@_FORMATS.checks("date-time")
def _is_date_time(value: object) -> bool:
    # The stock checker lets a trailing newline through.
    return _STOCK_FORMATS.conforms(value, "date-time") and not str(value).endswith("\n")


def _faults(error: ValidationError) -> Iterator[tuple[list[str | int], str]]:
    """Each place that an error is about, with what is wrong there."""
    path = list(error.absolute_path)
    rule: Any = error.validator_value
    schema: Any = error.schema
    value: Any = error.instance
    match error.validator:
        case "required":
            yield from (([*path, key], "is missing") for key in rule if key not in value)
        case "additionalProperties" if "patternProperties" not in schema:
            known = schema.get("properties", {})
            yield from (([*path, key], "is not a known field") for key in value if key not in known)
        case "type":
            kinds = rule if isinstance(rule, str) else " or ".join(rule)
            yield path, f"must be of type {kinds}, not {reprlib.repr(value)}"
        case "const" | "enum":
            allowed = ", ".join(map(json.dumps, rule if error.validator == "enum" else [rule]))
            yield (
                path,
                f"must be {'one of ' * (error.validator == 'enum')}{allowed}, not {reprlib.repr(value)}",
            )
        case "format":
            yield path, f"must be a {rule} such as {_EXAMPLES[rule]}, not {reprlib.repr(value)}"
        case "minLength" if rule == 1:
            yield path, "must not be empty"
        case _:
            yield path, f"breaks the rule {error.validator}: {rule!r}"


def _problem(path: list[str | int], fault: str) -> Problem:
    place = ".".join(map(str, path)) if path else "the value"
    if not (place and place.isprintable() and len(place) <= _MAX_MESSAGE // 2):
        place = reprlib.repr(place)
    return Problem(str(path[0]) if path else None, f"{place} {fault}"[:_MAX_MESSAGE])
