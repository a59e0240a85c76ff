"""Uses the built manual in Chromium. Build it with `.ci/docs`, then run `pytest tests/site`."""

import functools
import http.server
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

SITE = Path(__file__).parents[2] / "site"
SESSION = ".highlight:has(.gp)"
WITH_SESSIONS = [
    path.parent.relative_to(SITE).as_posix()
    for path in sorted(SITE.rglob("index.html"))
    if 'class="gp"' in path.read_text(encoding="utf-8")
]
REFERENCE = [name for name in WITH_SESSIONS if name.startswith("reference")]
GUIDES = [name for name in WITH_SESSIONS if name not in REFERENCE]


@pytest.fixture(scope="module")
def visit():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=SITE)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])

            def visit(name, width=1280):
                page.set_viewport_size({"width": width, "height": 800})
                page.goto(f"http://127.0.0.1:{server.server_port}/{name}/")
                return page

            yield visit
        server.shutdown()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")


def copy(block):
    block.page.evaluate("navigator.clipboard.writeText('nothing was copied')")
    block.locator("[data-md-type=copy]").first.click()
    return block.page.evaluate("navigator.clipboard.readText()")


def test_the_site_is_built():
    assert REFERENCE
    assert GUIDES


@pytest.mark.parametrize("name", REFERENCE)
def test_each_copied_example_runs_alone(visit, name):
    blocks = visit(name).locator(SESSION).all()
    assert blocks
    for block in blocks:
        code = copy(block)
        assert "import " in code
        exec(code, {"__name__": "example"})


@pytest.mark.filterwarnings("ignore::mcframework.NotCompiledWarning")
@pytest.mark.parametrize("name", GUIDES)
def test_copied_commands_run(visit, name):
    examples, variables = visit(name).locator(".example").all(), {"__name__": "example"}
    last = max(i for i, example in enumerate(examples) if example.locator(".gp").count())
    for example in examples[: last + 1]:
        code = copy(example)
        if example.locator(".filename").count():
            Path(example.locator(".filename").inner_text()).write_text(code, encoding="utf-8")
        elif example.locator(".gp").count():
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == int(example.get_attribute("data-status")), done.stderr
        else:
            exec(code, variables)


def test_signatures_name_and_link_their_type_variables(visit):
    signatures = visit("reference/protocols").locator(".doc-signature")
    assert signatures.get_by_role("link", name="State", exact=True).count()
    assert "TypeVar" not in "".join(signatures.all_inner_texts())


def test_on_a_phone_a_table_scrolls_inside_the_page(visit):
    page = visit("guides/sweeps", width=375)
    tables = page.locator(".output:not(.prose) code").all()
    assert {table.evaluate("e => getComputedStyle(e).whiteSpace") for table in tables} == {"pre"}
    assert any(table.evaluate("e => e.scrollWidth > e.clientWidth") for table in tables)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
