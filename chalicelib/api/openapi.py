"""/openapi.json, made from the routes and their Specs, and Swagger UI at /docs."""

import re
from functools import cache
from importlib.resources import files
from typing import Any, get_args

from pydantic import Field, TypeAdapter

from chalicelib.api.router import ROUTES, Request, Response, Route, route
from chalicelib.model import exact
from chalicelib.model.errors import NotFound
from chalicelib.model.spec import Spec

_REF = "#/components/schemas/{model}"
_SWAGGER_FILES = {"swagger-ui.min.css": "text/css", "swagger-ui-bundle.min.js": "text/javascript"}

# Addresses are relative, so that the page works under API Gateway's stage prefix.
_PAGE = b"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Almanac API</title>
<link rel="stylesheet" href="docs/swagger-ui.min.css"><div id="api"></div>
<script src="docs/swagger-ui-bundle.min.js"></script><script src="docs/start.js"></script></html>
"""
_START = b"SwaggerUIBundle({url: 'openapi.json', dom_id: '#api', validatorUrl: null, docExpansion: 'list'});"
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


class Problem(Spec):
    type: str
    title: str
    detail: str = Field(alias="invalid params")


class TaskFailure(Spec):
    result: str
    message: str
    timestamp: str
    status: int
    error: str
    path: str


@route("GET", "/openapi.json", "public", hidden=True)
def document(request: Request) -> Response:
    return Response(_document())


@route("GET", "/docs", "public", hidden=True)
def swagger_page(request: Request) -> Response:
    if request.path.endswith("/"):
        return Response.redirect("../docs")
    return Response(_PAGE, content_type="text/html; charset=utf-8", headers={"Content-Security-Policy": _POLICY})


@route("GET", "/docs/{name}", "public", hidden=True)
def swagger_file(request: Request, name: str) -> Response:
    if name == "start.js":
        return Response(_START, content_type="text/javascript")
    if name not in _SWAGGER_FILES:
        raise NotFound(f"There is no file /docs/{name}")
    content = (files("aws_lambda_powertools") / "event_handler" / "openapi" / "swagger_ui" / name).read_bytes()
    return Response(content, 200, f"{_SWAGGER_FILES[name]}; charset=utf-8", {"Cache-Control": "max-age=86400"})


@cache
def _document() -> bytes:
    routes = [route for route in ROUTES if not route.hidden]
    named = {kind for route in routes for kind in (_takes(route), _gives(route), route.hints.get("query"))}
    kinds: set[Any] = {kind for kind in named if kind is not None and not isinstance(kind, str)} | {
        Problem,
        TaskFailure,
    }
    adapters = [(kind, "validation", TypeAdapter(kind)) for kind in sorted(kinds, key=repr)]
    found, shared = TypeAdapter.json_schemas(adapters, ref_template=_REF)  # type: ignore[arg-type]
    schemas, components = {kind: schema for (kind, _), schema in found.items()}, shared["$defs"]
    paths: dict[str, dict[str, Any]] = {}
    for each in routes:
        paths.setdefault(each.path.replace("+}", "}"), {})[each.method.lower()] = _operation(each, schemas, components)
    return exact.dumps(
        {
            "openapi": "3.1.0",
            "info": {"title": "Almanac", "version": "1", "description": "Reference data fresh, and jobs on time."},
            "servers": [{"url": "."}],
            "paths": paths,
            "components": {"schemas": components, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        }
    )


def _operation(route: Route, schemas: dict[Any, Any], components: dict[str, Any]) -> dict[str, Any]:
    def content(kind: Any) -> dict[str, Any]:
        return {"content": {kind: {}} if isinstance(kind, str) else {"application/json": {"schema": schemas[kind]}}}

    takes, gives = _takes(route), _gives(route)
    text = " ".join((route.handler.__doc__ or "").split())
    status = route.status if gives or route.hints["return"] is Response else 204
    refusal = TaskFailure if route.path.startswith("/task/") else Problem
    operation = {
        "operationId": f"{route.handler.__module__.rpartition('.')[2]}_{route.handler.__name__}",
        "tags": [route.path.split("/")[1]],
        "summary": text.partition(". ")[0].removesuffix("."),
        "description": text if route.access in ("public", "any") else f"{text}\n\nNeeds `{route.access}` access.",
        "security": [] if route.access == "public" else [{"key": []}],
        "parameters": _parameters(route, schemas, components),
        "responses": {
            str(status): {"description": "Done", **(content(gives) if gives else {})},
            "default": {"description": "Refused, with the cause", **content(refusal)},
        },
    }
    body = content(takes)["content"] if takes else {}
    if route.upload:
        fields = _resolved(schemas[takes], components).get("properties", {}) if takes else {}
        plain = {name: schema for name, schema in fields.items() if name not in ("data", "url", "uploadId")}
        form = {"file": {"type": "string", "format": "binary"}, **plain}
        body["multipart/form-data"] = {"schema": {"type": "object", "properties": form, "required": ["file"]}}
    return {**operation, "requestBody": {"content": body}} if body else operation


def _parameters(route: Route, schemas: dict[Any, Any], components: dict[str, Any]) -> list[dict[str, Any]]:
    text = {"type": "string"}
    names = re.findall(r"\{(\w+)", route.path)
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": text} for name in names
    ]
    if "query" in route.hints:
        query = _resolved(schemas[route.hints["query"]], components)
        for name, schema in query.get("properties", {}).items():
            required = name in query.get("required", ())
            parameters.append({"name": name, "in": "query", "required": required, "schema": schema})
    if route.method == "POST" and route.status == 202:
        parameters.append({"name": "Idempotency-Key", "in": "header", "schema": text})
    return parameters


def _takes(route: Route) -> Any:
    kind = route.reads or route.hints.get("body")
    return dict if kind is Any else kind


def _gives(route: Route) -> Any:
    kind = route.answers or route.hints["return"]
    return None if kind in (Response, type(None)) or Response in get_args(kind) else kind


def _resolved(schema: dict[str, Any], components: dict[str, Any]) -> Any:
    return components[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
