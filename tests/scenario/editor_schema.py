"""The JSON Schema for editors.

python tests/scenario/editor_schema.py > scenarios/scenario.schema.json
"""

import ast
import inspect
import json
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from duplex_sim.scenario.schema import ScenarioFile


class _AsAnEditorSeesIt(GenerateJsonSchema):
    schema_dialect = "http://json-schema.org/draft-07/schema#"  # the draft that every editor knows

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """An editor reads `say: 911` as a number and `say: no` as a boolean; to us both are text."""
        text = super().str_schema(schema)
        return text if "pattern" in text else text | {"type": ["string", "number", "boolean"]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        """Completion offers the usual words, and `take-turn`, `Yield` or `l2` are not flagged."""
        words = schema["expected"]
        if not all(isinstance(word, str) for word in words):
            return super().literal_schema(schema)
        spellings = (f"[{w[0].lower()}{w[0].upper()}]{w[1:].replace('_', '[-_ ]')}" for w in words)
        return {"type": "string", "anyOf": [{"enum": words}, {"pattern": f"^({'|'.join(spellings)})$"}]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """pydantic can read fields' docstrings too, but on import, which slows every command by 0.1 s."""
        model = super().model_schema(schema)
        for name, text in _field_docstrings(schema["cls"]).items():
            if field := model["properties"].get(schema["cls"].model_fields[name].alias or name):
                field["description"] = text
        return model

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _field_docstrings(model: type) -> dict[str, str]:
    found = {}
    for each in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        if each.__name__ == "_LimitFields":  # it is generated, with its descriptions
            continue
        (definition,) = ast.parse(inspect.getsource(each)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = inspect.cleandoc(text)
    return found


def json_schema() -> dict[str, Any]:
    schema = ScenarioFile.model_json_schema(schema_generator=_AsAnEditorSeesIt)
    return {"$schema": _AsAnEditorSeesIt.schema_dialect, **schema, "title": "duplex-sim scenario"}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
