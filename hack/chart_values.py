"""Prints the chart's values.yaml or README.md, from the descriptions and defaults in its schema."""

import json
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

SCHEMA = Path(__file__).resolve().parents[1] / "charts/dataflow-operator/values.schema.json"
NOTICE = "Written from values.schema.json by `make generate`."
INTRODUCTION = f"""\
# dataflow-operator

A Kubernetes operator for Google Cloud Dataflow jobs. It starts in dry-run mode, and runs jobs once `dryRun` is false and
`installationID` and `stateURL` are set. `docs/installation.md` in the repository has the steps.

<!-- {NOTICE} -->

| Value | Default | Description |
|---|---|---|"""


def values(schema: Schema, parents: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Schema]]:
    for name, value in schema.get("properties", {}).items():
        yield (*parents, name), value
        yield from values(value, (*parents, name))


def values_yaml(schema: Schema) -> Iterator[str]:
    yield f"# {NOTICE}\n"
    for path, value in values(schema):
        indent = "  " * (len(path) - 1)
        yield textwrap.fill(value["description"], 120, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
        yield f"{indent}{path[-1]}:" + ("" if "properties" in value else f" {json.dumps(value['default'])}")


def readme(schema: Schema) -> Iterator[str]:
    yield INTRODUCTION
    for path, value in values(schema):
        default = "" if "properties" in value else f"`{json.dumps(value['default'])}`"
        yield f"| `{'.'.join(path)}` | {default} | {value['description']} |"


write = {"values.yaml": values_yaml, "README.md": readme}[sys.argv[1]]
print("\n".join(write(json.loads(SCHEMA.read_text()))))
