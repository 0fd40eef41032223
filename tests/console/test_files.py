import base64
import hashlib
import re


def edition_of(page):
    return re.search(r"console/(\w+)/", page.text)[1]


def test_the_page_needs_no_key_and_allows_only_its_own_script_and_the_bucket(world):
    page = world.client().get("/", headers={"Authorization": None})

    policy = dict(part.split(" ", 1) for part in page.headers["Content-Security-Policy"].split("; "))
    script = re.search(r'<script type="module">(.*)</script>', page.text, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == f"'self' 'sha256-{digest}'"
    assert policy["style-src"] == "'self'"
    assert policy["connect-src"] == "'self' http://aws.test"
    assert page.headers["Cache-Control"] == "no-store"


def test_files_are_cached_for_good_under_their_edition_and_nothing_else_is_served(world):
    api = world.client()
    del api.headers["Authorization"]
    edition = edition_of(api.get("/"))

    script = api.get(f"/console/{edition}/lib/api.js")

    assert script.headers["Content-Type"] == "text/javascript; charset=utf-8"
    assert "immutable" in script.headers["Cache-Control"]
    for path in ("older/lib/api.js", f"{edition}/..%2Fapi%2Fconsole.py", f"{edition}/lib", f"{edition}/none.js"):
        assert api.get(f"/console/{path}").status_code == 404, path
