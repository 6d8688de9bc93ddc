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
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        # An emulated colour scheme would keep a frame from following the page that holds it.
        yield browser.new_page(viewport={"width": 1200, "height": 900}, color_scheme="null")


def sign_in(page, url, user, password):
    page.context.clear_cookies()
    page.goto(f"{url}/auth/login")
    page.fill("input[name=username]", user)
    page.fill("input[name=password]", password)
    page.click("button[type=submit]")
    page.wait_for_url(lambda address: address.rstrip("/") == url)
