"""Between Chalice's request and response, and ours."""

from chalice import app as chalice

from chalicelib.api import routes
from chalicelib.api.router import Request
from chalicelib.engine.core import Engine


def serve(engine: Engine, incoming: chalice.Request | None) -> chalice.Response:
    if incoming is None:
        raise ValueError("Chalice has no current request")
    body = incoming.raw_body
    request = Request(
        engine=engine,
        method=incoming.method,
        path="/" + (incoming.uri_params or {}).get("proxy", ""),
        query=dict(incoming.query_params or {}),
        headers=dict(incoming.headers),
        body=body.encode() if isinstance(body, str) else body,
    )
    # With every type binary, Chalice would refuse a request that has no Accept header.
    incoming.headers = chalice.CaseInsensitiveMapping({"accept": "*/*"})
    response = routes.handle(request)
    return chalice.Response(response.body, {"Content-Type": response.content_type, **response.headers}, response.status)
