from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.servers import program

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium_page():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE).new_page(
            viewport={"width": 1200, "height": 900}
        )
