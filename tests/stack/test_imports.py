"""What a cold start imports. bench/cold_start.py times it."""

import subprocess
import sys

import pytest

from chalicelib.api import router, routes
from chalicelib.stack import project

HEAVY = ("duckdb", "chalicelib.tables.readers", "openpyxl", "python_calamine", "xlrd", "lxml", "chardet", "moto")


@pytest.mark.parametrize("handler", ["app.app", "app.dispatcher", "app.worker"])
def test_a_function_starts_without_duckdb_and_the_readers(handler):
    then = "from chalicelib.api import routes; routes.all_routes()" if handler == "app.app" else ""
    code = f"import sys, app; app.load({handler!r})\n{then}\nprint(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=project.CODE, text=True).split()
    assert "chalicelib.engine.core" in modules
    assert [name for name in modules if name.startswith(HEAVY)] == []


def test_every_route_is_in_a_module_that_its_path_imports():
    routes.all_routes()
    for route in router.ROUTES:
        modules = routes.SERVED_BY.get(route.path.split("/")[1], routes.MODULES)
        assert route in routes.routes_of(modules), f"Add {route.handler.__module__} to routes.SERVED_BY"
