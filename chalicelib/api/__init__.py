"""The HTTP API. One module a resource: parse, call, render."""
