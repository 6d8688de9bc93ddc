"""The overview on a real API server, which is mounted under a path and has rights by DAG."""

import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from html import escape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote, unquote

import pytest
from msgspec.structs import replace
from upath import UPath

from ebops.formats.ledger import Layout, Task
from ebops.monitor.ledgers import Ledgers
from tests.support.overview import RULE, announcing_site, client_of, ledger, serving, store
from tests.support.servers import HOST

pytestmark = pytest.mark.slow

GUARDED, OPEN = "repair_sites", "shop"
ROLES = {"ada": "user", "reader": "viewer", "outsider": "user", "onlooker": "user", "neighbour": "user"}
ODD_NAME = '../<img src=x onerror="alert(1)">&amp; #?/é'
ORDERS = f"tables/{GUARDED}?name=orders"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = tmp_path_factory.mktemp("overview")
    guarded, shop = (Ledgers.of(UPath(home / "artifacts"), dag_id) for dag_id in (GUARDED, OPEN))
    folders = {
        GUARDED: [str(guarded.folder)] * 2,
        OPEN: [str(shop.folder), str(guarded.folder), f"nowhere://bucket/ebops_monitor/{OPEN}"],
    }
    site, runs = announcing_site(home, folders, ROLES, "/team/airflow")
    with serving(site):
        yield SimpleNamespace(site=site, runs=runs, guarded=guarded, shop=shop)


@pytest.fixture
def site(served):
    """With no decisions."""
    task = Task(served.runs[GUARDED], "check")
    layout = Layout(("order_id",), "placed_at", ("the catalogue declares it", "it is filled and has recent times"))
    orders = replace(ledger("orders", "." * 85 + "xxxxx", task=task), layout=layout)
    store(served.guarded, orders, ledger("deliveries", "." * 87 + "O..", task=task))
    store(served.shop, ledger("baskets", "?...r..0."), ledger(ODD_NAME, "..s", message=ODD_NAME))
    (served.shop.folder / "tables" / "damaged.json").write_text("{")
    return served.site


@pytest.fixture(scope="module")
def browser(or_skip):
    pytest.importorskip("playwright", reason="The oldest Airflow's tests do without it.")
    from tests.support.browser import chromium_page

    with or_skip(), chromium_page() as page:
        yield page


@pytest.fixture
def page(browser, site):
    """Signed in as one who may decide."""
    from tests.support.browser import sign_in

    browser.set_viewport_size({"width": 1200, "height": 900})
    if not browser.context.cookies():
        sign_in(browser, site.url, "ada", site.passwords["ada"])
    return browser


def decisions(served):
    return served.guarded.read("orders").decisions


def token_of(client, address=ORDERS):
    return re.search(r'name="token" value="(.*?)"', client.get(address).text)[1]


def accepting(token, **more):
    return {"token": token, "action": "accept", "subject": "2026-03-31", "why": "a stocktake"} | more


def test_each_user_sees_only_the_dags_that_they_may_read(site):
    for user, may_read in (("reader", True), ("outsider", False), ("onlooker", False)):
        client = client_of(site, user)
        overview = client.get("overview").text
        assert "baskets" in overview
        assert overview.count(">orders</a>") == may_read
        assert (GUARDED in overview) == may_read
        assert client.get(ORDERS).status_code == (200 if may_read else 403)
        assert client.get(f"tables/{OPEN}?name=orders").is_error


def test_what_cant_be_read_is_named_and_hides_nothing_else(site):
    overview = client_of(site, "reader").get("overview").text
    assert "3 of 4 tables need someone" in overview
    for problem in ("damaged.json is damaged", "check__1 can&#39;t be read, or names no folder of this DAG"):
        assert problem in overview
    assert overview.count(f"<li><b>{OPEN}</b>") == 3


def test_a_signed_out_visitor_gets_no_data(site, served):
    client, token = client_of(site), token_of(client_of(site, "ada"))
    for answer in (client.get("overview"), client.get(ORDERS), client.post(ORDERS, data=accepting(token))):
        assert answer.status_code == 401
        assert "orders" not in answer.text
    assert not decisions(served)


@pytest.mark.parametrize("user", ["reader", "neighbour", "outsider"])
def test_a_decision_needs_the_right_to_edit_that_dags_runs(site, served, user):
    client = client_of(site, user)
    assert "<form" not in client.get(ORDERS).text
    answer = client.post(ORDERS, data=accepting(token_of(client_of(site, "ada"))))
    assert answer.status_code == 403
    assert "needs the right" in answer.text
    assert not decisions(served)


def test_only_the_users_own_form_for_that_dag_decides(site, served):
    ada, baskets = client_of(site, "ada"), f"tables/{OPEN}?name=baskets"
    token = token_of(ada)
    refused = [
        ada.post(ORDERS, data=accepting("")),
        ada.post(ORDERS, data=accepting(token_of(ada, baskets))),
        ada.post(baskets, data=accepting(token_of(client_of(site, "neighbour"), baskets))),
        ada.post(ORDERS, data=accepting(token), headers={"Origin": f"http://{HOST}:1"}),
    ]
    assert [answer.status_code for answer in refused] == [403] * 4
    assert ada.get(ORDERS.partition("?")[0], params=accepting(token, name="orders")).status_code == 200
    for wrong in ({"why": " "}, {"subject": "2026-01-01"}, {"action": "erase"}, {"back": "true"}):
        assert ada.post(ORDERS, data=accepting(token, **wrong)).status_code == 400
    assert not decisions(served)
    assert ada.post(ORDERS, data=accepting(token, who="mallory")).status_code == 303
    assert [(one.made.who, one.made.why) for one in decisions(served)] == [("ada", "a stocktake")]


def test_a_fault_that_was_found_after_the_form_was_drawn_is_not_accepted(site, served):
    token = token_of(ada := client_of(site, "ada"))
    store(served.guarded, ledger("orders", "." * 89 + "s", checked_at=datetime.now(UTC) + timedelta(seconds=5)))
    assert "checked again in the meantime" in ada.post(ORDERS, data=accepting(token)).text
    assert not decisions(served)


def test_a_skipped_task_shows_no_report(site, served):
    text = client_of(site, "ada").get(f"reports/{GUARDED}/{quote(served.runs[GUARDED], safe='')}/skipped/-1").text
    assert re.findall(r">(\w+)</a>", text) == ["reported"]


def test_decisions_are_made_and_taken_back_from_airflows_navigation(page, site, served):
    page.goto(f"{site.url}/")
    page.get_by_role("link", name="ebops").click()
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="baskets").wait_for()
    assert frame.locator("[scope=row]").all_inner_texts() == ["orders", ODD_NAME, "deliveries", "baskets"]
    assert frame.locator(".incident").first.inner_text().startswith("Since 2026-03-27")
    frame.get_by_role("link", name="orders").click()
    for action, subject, left in (("accept", "2026-03-31", 4), ("retire", RULE, 0)):
        frame.locator(f"#{action} select").select_option(subject)
        frame.locator(f"#{action} [name=why]").fill(ODD_NAME)
        frame.locator(f"#{action} button").click()
        frame.get_by_role("status").filter(has_text=subject).wait_for()
        frame.locator(".partitions li").nth(89).wait_for()
        assert frame.locator(".partitions .alarm").count() == left
    retirement = frame.locator("#decisions li").first
    retirement.locator("summary").click()
    retirement.locator("[name=why]").fill("It was a fault after all")
    retirement.locator("button").click()
    assert "ada" in frame.get_by_text("Taken back by").inner_text()
    assert frame.locator(".incident .alarm").count() == 4
    frame.locator("#restart [name=why]").fill("Prices include tax now")
    frame.locator("#restart button").click()
    frame.get_by_text("needs no one").wait_for()
    assert [(one.action, one.subject, bool(one.taken_back)) for one in decisions(served)] == [
        ("accept", "2026-03-31", False),
        ("retire", RULE, True),
        ("restart", "2026-03-27", False),
    ]
    assert frame.locator("#decisions q").last.inner_text() == ODD_NAME


def test_a_cell_opens_its_report_or_else_its_log(page, site, served):
    frame, run = page.frame_locator("iframe"), served.runs[GUARDED]
    page.goto(f"{site.url}/plugin/ebops")
    with page.expect_response(f"{site.url}/ebops/reports/{GUARDED}/{quote(run, safe='')}/check/-1"):
        frame.get_by_title("2026-03-31: faulty, needs someone").click()
    page.goto(f"{site.url}/plugin/ebops")
    frame.get_by_title("2026-03-29: empty, needs someone").click()
    page.locator("iframe").wait_for(state="detached")
    assert unquote(page.url) == f"{site.url}/dags/{GUARDED}/runs/{run}/tasks/check"
    page.get_by_role("link", name="Logs").wait_for()


def test_a_name_stays_text_and_leads_to_its_page(page, site):
    page.goto(f"{site.url}/ebops/overview")
    page.get_by_role("link", name=ODD_NAME).click()
    assert page.locator(".message").inner_text() == ODD_NAME
    assert page.locator("img").count() == 0


def test_it_fits_a_phone_and_follows_airflows_dark_mode(page, site):
    page.set_viewport_size({"width": 390, "height": 800})
    body, backgrounds = page.frame_locator("iframe").locator("body"), []
    for theme in ("dark", "light"):
        page.goto(f"{site.url}/plugin/ebops")
        page.evaluate("theme => localStorage.setItem('theme', theme)", theme)
        page.reload()
        newest = body.get_by_title("2026-03-31: faulty").bounding_box()
        assert 0 < newest["x"] < 390 - newest["width"]
        assert body.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
        backgrounds.append(body.evaluate("body => getComputedStyle(body).backgroundColor"))
    assert backgrounds == ["rgb(19, 24, 30)", "rgb(255, 255, 255)"]


@contextmanager
def other_site(folder):
    with ThreadingHTTPServer((HOST, 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{HOST}:{server.server_port}"
        server.shutdown()


def test_another_sites_form_decides_nothing_even_with_a_true_token(page, site, served, tmp_path):
    """Another port of one host is the hard case, since the browser sends it the cookie."""
    fields = accepting(token_of(client_of(site, "ada")))
    inputs = "".join(f'<input name="{name}" value="{escape(value)}">' for name, value in fields.items())
    (tmp_path / "index.html").write_text(f'<form method=post action="{site.url}/ebops/{ORDERS}">{inputs}<button>Go')
    with other_site(tmp_path) as url:
        page.goto(url)
        with page.expect_response(lambda response: response.request.method == "POST") as posted:
            page.click("button")
    assert "_token=" in posted.value.request.all_headers()["cookie"]
    assert posted.value.status == 403
    assert "another site" in page.locator("h1").inner_text()
    assert not decisions(served)


def test_a_signed_out_browser_is_sent_to_sign_in(page, site):
    page.goto(f"{site.url}/ebops/overview")
    page.context.clear_cookies()
    page.reload()
    assert "orders" not in page.content()
    page.get_by_role("link", name="Sign in to Airflow").click()
    page.locator("input[name=password]").wait_for()
