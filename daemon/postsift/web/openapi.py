"""Describe the API in OpenAPI 3.1, from the types and the docstrings of its jobs."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from postsift.web.jobs.caller import Caller
from postsift.web.jobs.inputs import Input

MAIL_TYPE = "message/rfc822"
DOWNLOAD_TYPE = "application/octet-stream"

_REFERENCE = "#/components/schemas/{name}"
_Json = dict[str, Any]


class ApiError(msgspec.Struct):
    """`error` is for programs, such as "needs_confirmation". `message` follows Accept-Language."""

    error: str
    message: str


class Operation(NamedTuple):
    method: str
    path: str
    job: Callable[[Caller, Any], object]

    @property
    def name(self) -> str:
        return f"{self.job.__module__.rpartition('.')[2]}_{self.job.__name__}"

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PUT")

    @property
    def input_type(self) -> type[Input]:
        kind: type[Input] = [*inspect.signature(self.job).parameters.values()][1].annotation
        return kind

    @property
    def output_type(self) -> Any:
        return inspect.signature(self.job).return_annotation


def describe(operations: Sequence[Operation], base_path: str) -> _Json:
    (error, *outputs), components = msgspec.json.schema_components(
        [ApiError, *(one.output_type for one in operations)], ref_template=_REFERENCE
    )
    paths: _Json = {}
    for operation, output in zip(operations, outputs, strict=True):
        summary, _, rest = (inspect.getdoc(operation.job) or "").partition("\n\n")
        is_file = operation.output_type is bytes
        content = {DOWNLOAD_TYPE: {}} if is_file else _json(output)
        paths.setdefault(operation.path, {})[operation.method.lower()] = {
            "operationId": operation.name,
            "tags": [operation.path.split("/")[1]],
            "summary": summary,
            "description": " ".join(rest.split()),
            **_request(operation, components),
            "responses": {
                "200": {"description": "Done.", "content": content},
                "default": {"description": "Refused, or failed.", "content": _json(error)},
            },
        }
    own = {"200": {"description": "Done.", "content": _json({"type": "object"})}}
    paths["/openapi.json"] = {
        "get": {"summary": "Get this description.", "security": [], "responses": own}
    }
    token = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "postsift", "version": "1", "description": "Times are Unix times."},
        "servers": [{"url": base_path}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": token}},
    }


def _json(schema: _Json) -> _Json:
    return {"application/json": {"schema": schema}}


def _request(operation: Operation, components: _Json) -> _Json:
    """A field of the input is in the path, or else in the body or the query."""
    kind = operation.input_type
    _, found = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    schema = found.pop(kind.__name__)
    components |= found
    fields, required = schema.get("properties", {}), schema.get("required", [])
    in_path = [name for name in fields if f"{{{name}}}" in operation.path]
    parameters = [
        {
            "name": name,
            "in": "path" if name in in_path else "query",
            "required": name in required,
            "schema": fields[name],
        }
        for name in (in_path if operation.has_body else fields)
    ]
    if not operation.has_body:
        return {"parameters": parameters}
    schema["properties"] = {name: one for name, one in fields.items() if name not in in_path}
    schema["required"] = [name for name in required if name not in in_path]
    content = _json(schema)
    if "file" in fields:
        content[MAIL_TYPE] = {}
        parameters += [
            {"name": name, "in": "query", "schema": one, "description": f"With {MAIL_TYPE}."}
            for name, one in fields.items()
            if name not in ("file", "text")
        ]
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}
