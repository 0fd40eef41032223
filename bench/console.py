"""How long the console takes over a large dictionary, from its file to its export. Needs chromium on PATH."""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.console.browser import FLAGS, Console
from tests.served import Served

# A long task is one that keeps the page from answering for more than 50 ms.
WATCH = """window.stalls = [];
new PerformanceObserver(list => stalls.push(...list.getEntries().map(task => task.duration)))
    .observe({type: "longtask"})"""
SHOWS = "([selector, text]) => document.querySelector(selector)?.textContent.includes(text)"


def write_file(path: Path, rows: int) -> None:
    duckdb.connect(config={"autoinstall_known_extensions": False}).execute(
        f"""COPY (SELECT 'P' || lpad(n::VARCHAR, 8, '0') AS code, 'Product ' || left(md5(n::VARCHAR), 12) AS name,
            (hash(n) % 1000000 / 100)::DECIMAL(10, 2) AS price, hash(n, 1) % 5000 AS stock,
            DATE '2020-01-01' + (n % 2000)::INTEGER AS since, 'Group ' || n % 97 AS kind
        FROM range({rows}) t(n)) TO '{path}'"""
    )


def browse(console: Console, path: Path, rows: int) -> None:
    page = console.page
    first = ".grid td"

    def timed(name: str, action: Callable[[], object], selector: str, text: str) -> None:
        start = time.perf_counter()
        action()
        page.wait_for_function(SHOWS, arg=[selector, text])
        console.settle()
        seconds = time.perf_counter() - start
        stall = max(page.evaluate("stalls.splice(0)"), default=0)
        print(f"| {name} | {seconds:.2f} | {f'{stall:.0f}' if stall else 'under 50'} |", flush=True)

    def export() -> None:
        console.press("Export")
        console.fill({"Format": "CSV"})
        with page.expect_download() as download:
            console.confirm("Download")
        assert download.value.path().read_bytes().count(b"\n") == rows + 1

    def search(text: str) -> Callable[[], None]:
        return lambda: console.fill({"Search records": text})

    print(f"| {rows:,} rows, {path.stat().st_size / 1e6:.0f} MB | seconds | longest freeze, ms |\n|---|---|---|")
    console.open("new/profile")
    drop = page.locator("input[type=file]").set_input_files
    timed("Upload, draft and preview", lambda: drop(path), "main", f"{rows:,} accepted")
    timed("Save and load", lambda: console.press("Save and load"), "main", "Published version 1")
    timed("First page", lambda: console.follow("Open dictionary"), first, "P00000000")
    timed("Next page", lambda: console.press("Next"), first, "P00000100")
    timed("Sort by a number", lambda: console.press("price"), "th[aria-sort]", "price")
    timed("Next page, sorted", lambda: console.press("Next"), "main", "101–200")
    timed("Search for the last record", search(last := f"P{rows - 1:08d}"), first, last)
    timed("Clear the search", search(""), "main", "1–100")
    timed("Export all as CSV, sorted", export, "main", "1–100")
    assert console.errors == []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_file(path := Path(folder) / "products.csv", rows)
        served = Served(Path(folder)).start()
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS).new_page()
            page.set_default_timeout(120_000)
            page.add_init_script(WATCH)
            browse(Console(page, served, served.api), path, rows)
        finally:
            served.kill()


if __name__ == "__main__":
    main()
