"""Files that follow from the code. `python -m tests.test_generated` writes them again."""

import json
import re
from pathlib import Path

import pytest
import typer

from control_plane.cli.main import app
from control_plane.config.load import Config
from control_plane.record.attestation import READERS

ROOT = Path(__file__).parents[1]
KEYS_START = "<!-- The rest is generated from the code. -->\n"


def page_with_keys(path, sections):
    lines = [(ROOT / path).read_text().partition(KEYS_START)[0] + KEYS_START.strip()]
    for name in sections:
        section = Config.model_fields[name]
        lines += ["", f"## [{name}]", "", "| Key | Default | Meaning |", "|---|---|---|"]
        defaults = section.annotation().model_dump(mode="json")
        for key, field in section.annotation.model_fields.items():
            default = "" if key == "parallel" or defaults[key] is None else f"`{json.dumps(defaults[key])}`"
            lines.append(f"| `{key}` | {default} | {' '.join(field.description.split())} |")
    return "\n".join(lines) + "\n"


def attestation_schema():
    def closed(required, optional=None):
        properties = required | (optional or {})
        return {
            "type": "object",
            "properties": properties,
            "required": [*required],
            "additionalProperties": False,
        }

    def resource(*digests):
        text = {"type": "string"}
        return closed({"name": text, "digest": closed(dict.fromkeys(digests, text))})

    files = {"type": "array", "minItems": 1, "items": resource("sha256")}
    landing = READERS["uniLanding"].json_schema()
    definitions = landing.pop("$defs")
    predicate = closed(
        {
            "result": {"enum": ["PASSED", "WARNED", "FAILED"]},
            "configuration": files,
            "uniLanding": landing,
        },
        {
            f"{kind}Tests": {"type": "array", "items": {"type": "string"}}
            for kind in ("passed", "warned", "failed")
        },
    )
    statement = {
        "_type": {"const": "https://in-toto.io/Statement/v1"},
        "subject": files | {"prefixItems": [resource("gitCommit", "gitTree")]},
        "predicateType": {"const": "https://in-toto.io/attestation/test-result/v0.1"},
        "predicate": predicate,
    }
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": "https://uni-lab/schemas/attestation.v2.json",
        "title": "The in-toto Statement inside a landing's DSSE envelope",
    }
    return json.dumps(head | closed(statement) | {"$defs": definitions}, indent=2) + "\n"


GENERATED = {
    "docs/configuration.md": lambda: page_with_keys(
        "docs/configuration.md", [name for name in Config.model_fields if name not in ("format", "status")]
    ),
    "docs/status.md": lambda: page_with_keys("docs/status.md", ["status"]),
    "schemas/attestation.schema.json": attestation_schema,
}


@pytest.mark.parametrize("path", GENERATED)
def test_a_generated_file_matches_the_code(path):
    assert (ROOT / path).read_text() == GENERATED[path](), "run `python -m tests.test_generated`"


def test_the_command_reference_names_every_command_and_option():
    page = (ROOT / "docs/commands.md").read_text()
    commands = dict(typer.main.get_command(app).commands)
    commands |= {f"token {name}": command for name, command in commands.pop("token").commands.items()}
    for name, command in commands.items():
        (row,) = [line for line in page.splitlines() if re.match(rf"\| `{name}[ `]", line)]
        options = {parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")}
        assert [option for option in options - {"--repo", "--json"} if option[2:] not in row] == []


def test_every_link_in_the_docs_leads_somewhere_and_the_readme_lists_every_page():
    pages = list((ROOT / "docs").glob("*.md"))
    for page in [*ROOT.glob("*.md"), *pages]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [
        page.name for page in pages if f"(docs/{page.name})" not in (ROOT / "README.md").read_text()
    ] == []


if __name__ == "__main__":
    for path, generate in GENERATED.items():
        (ROOT / path).write_text(generate())
