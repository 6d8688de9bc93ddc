"""What the overview shows of ledgers, with no server."""

import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest
from lxml import html
from msgspec.structs import replace
from upath import UPath

from ebops.formats.ledger import Ledger, Task
from ebops.monitor.decisions import decide
from ebops.monitor.ledgers import Ledgers, with_cells
from ebops_airflow.ui import forgery
from ebops_airflow.ui.announced import own_folder
from ebops_airflow.ui.folders import Folder, Problem, read_tables
from ebops_airflow.ui.grids import MOST_COLUMNS, MOST_ROWS, Axis, grids_by_need
from ebops_airflow.ui.pages import page
from ebops_airflow.ui.tables import Need, Table, look
from ebops_airflow.ui.urls import Urls
from tests.support.overview import FIRST_DAY, RULE, cell, ledger, store


def table(name, days, dag_id="dag"):
    return Table.of(dag_id, "folder", ledger(name, days))


def table_of(name, *cells):
    return Table.of("dag", "folder", with_cells(Ledger(table=name), cells))


def names(grids):
    return [[one.name for one in grid.tables] for grid in grids]


def overview(*tables, problems=()):
    return html.fromstring(page("overview", tables=tables, bands=grids_by_need(tables), problems=problems).body)


def test_tables_that_fail_now_come_first_whatever_their_dag():
    tables = [table("fine", "..0"), table("old", "x.."), table("b", "..x", "z"), table("A", "..!", "z")]
    bands = grids_by_need(tables)
    assert [(need, names(grids)) for need, grids in bands.items()] == [
        (Need.NOW, [["A", "b"]]),
        (Need.EARLIER, [["old"]]),
        (Need.NONE, [["fine"]]),
    ]


def test_every_site_of_the_last_day_is_a_latest_verdict():
    sites = [cell(kind, 0, label=f"2026-01-01, site {site}") for kind, site in ("xa", ".b")]
    assert table_of("sites", *sites).need == Need.NOW


def test_an_alarm_looks_like_one_whatever_its_status():
    looks = [look(one) for one in table("t", ".r0?xRO!-").standings]
    assert looks[:4] == ["sound", "repaired", "empty", "untested"]
    assert looks[4:] == [f"{sign} alarm" for sign in ("faulty", "repaired", "empty", "error", "gone")]


@pytest.mark.parametrize("kinds", [".x", "x.", "?R", "R?", "Ox"])
def test_two_readers_of_a_partition_show_as_the_worse(kinds):
    both = table_of("t", *(cell(kind, 0, reader=kind) for kind in kinds))
    assert [one.cell.reader for one in both.partitions.values()] == ["x" if "x" in kinds else "R"]


def test_an_incident_of_five_days_is_listed_once():
    [incident] = overview(table("orders", "..xxxxx")).find_class("incident")
    assert list(map(str.strip, incident.itertext()))[:3] == [
        "Since 2026-01-03",
        "5 partitions",
        "212 rows break a rule.",
    ]


def test_a_day_with_no_verdict_keeps_its_column():
    rows = overview(table("a", "x.."), table("b", "x .")).xpath("//tr[th[@scope='row']]")
    assert [[td.xpath("string(a/@title)") for td in row.findall("td")[:3]] for row in rows] == [
        ["2026-01-03: sound", middle, "2026-01-01: faulty, needs someone"] for middle in ("2026-01-02: sound", "")
    ]


def test_each_period_has_its_own_columns_and_no_table_an_empty_row():
    monthly = table_of("monthly", cell(".", 0, label="2026-01"))
    tables = [table("daily", "." * 200), table("stopped", ".."), monthly, table("new", "")]
    grids = grids_by_need(tables)[Need.NONE]
    assert names(grids) == [["daily"], ["stopped"], ["monthly"], ["new"]]
    assert [len(grid.axis.labels) for grid in grids] == [MOST_COLUMNS, 2, 1, 0]
    assert "No verdict yet" in overview(*tables).text_content()


def test_many_tables_get_their_heading_again():
    grids = grids_by_need([table(f"t{number}", "..") for number in range(MOST_ROWS + 1)])[Need.NONE]
    assert [len(grid.tables) for grid in grids] == [MOST_ROWS, 1]


@pytest.mark.parametrize(
    ("labels", "ticks", "spans"),
    [
        (["2026-02-01", "2026-01-31", "2026-01-30"], ["1", "31", "30"], [("Feb 2026", 1), ("Jan 2026", 2)]),
        (["2026-01", "2025-12"], ["Jan", "Dec"], [("2026", 1), ("2025", 1)]),
        (["2026-01-04 13:00"], ["13"], [("4 Jan 2026", 1)]),
        (["2026-01-04", "2026-01"], ["2026-01-04", "2026-01"], []),
        (["2026-99", "north"], ["2026-99", "north"], []),
    ],
)
def test_dates_are_shortened_over_their_columns(labels, ticks, spans):
    assert Axis.of(labels) == Axis(labels, ticks, spans)


def test_a_cell_with_no_report_leads_to_the_log():
    urls, task = Urls("/base"), Task("a/b+c", "g.t", 3)
    assert urls.cell("d", cell("x", 0, task=task)) == "/base/ebops/reports/d/a%2Fb%2Bc/g.t/3"
    assert urls.cell("d", cell("!", 0, task=task)) == "/base/dags/d/runs/a%2Fb%2Bc/tasks/g.t/mapped/3"


def test_users_text_stays_text():
    text = '"><u id=own>'
    odd = table_of(text, cell("x", 0, label=text, message=text, task=Task(text, text)))
    own = html.fromstring(page("table", table=odd, token="t", error=text, done="", sent=None).body)
    for shown in (overview(odd, problems=[Problem(text, text)]), own):
        assert text in shown.text_content()
        assert not shown.xpath("//u")


def test_with_no_table_it_says_how_to_start_but_not_if_some_are_unreadable():
    assert "monitor_group(" in overview().text_content()
    assert overview(problems=[Problem("dag", "lost")]).findtext(".//h1") == "Some tables can't be shown"


def test_only_open_faults_are_offered_for_a_decision(tmp_path):
    store(ledgers := Ledgers(UPath(tmp_path)), ledger("t", ".xx.s"))

    def offers():
        now = Table.of("dag", "folder", ledgers.read("t"))
        return now.acceptable, now.retirable

    assert offers() == (["2026-01-05", "2026-01-03", "2026-01-02"], [RULE])
    decide(ledgers, "t", "retire", RULE, who="ada", why="tax")
    assert offers() == (["2026-01-05"], [])


def test_a_broken_or_slow_folder_hides_no_other(tmp_path):
    over = threading.Event()

    class Slow(Ledgers):
        def read_all(self):
            over.wait()
            return [], []

    class Locked(Ledgers):
        def read_all(self):
            raise PermissionError("the key is hunter2")

    store(good := Ledgers(place := UPath(tmp_path)), ledger("t", "."))
    folders = [Folder("dag", one) for one in (Slow(place), Locked(place), Ledgers(place / "unshared"), good)]
    tables, problems = read_tables(folders, patience=1)
    over.set()
    assert [one.name for one in tables] == ["t"]
    for problem, words in zip(problems, ("no answer", "PermissionError", "has no ledger"), strict=True):
        assert words in problem.words
        assert "hunter2" not in problem.words


def test_a_ledger_that_cant_be_judged_hides_no_other(tmp_path):
    store(ledgers := Ledgers(UPath(tmp_path)), ledger("good", "."), ledger("zoneless", "x"))
    decide(ledgers, "zoneless", "retire", RULE, who="ada", why="tax")
    zoneless = cell("x", 0, checked_at=FIRST_DAY.replace(tzinfo=None))
    ledgers.update("zoneless", lambda own: replace(own, cells=(zoneless,)))
    tables, [problem] = read_tables([Folder("dag", ledgers)])
    assert [one.name for one in tables] == ["good"]
    assert "zoneless" in problem.words


@pytest.mark.parametrize("value", ["/a/ebops_monitor/other", "/a/dag", "/a/ebops_monitor/dag/../other", "", None, [1]])
def test_an_xcom_can_name_only_its_own_dags_folder(value):
    assert own_folder("dag", "/a/ebops_monitor/dag").ledgers.folder.path == "/a/ebops_monitor/dag"
    with pytest.raises(ValueError, match="ebops_monitor/dag"):
        own_folder("dag", value)


def test_a_token_is_for_one_user_and_dag_and_lapses(monkeypatch):
    token = forgery.token_for("secret", "ada", "dag")
    assert forgery.issued_at(token, "secret", "ada", "dag")
    for other in (("other", "ada", "dag"), ("secret", "bob", "dag"), ("secret", "ada", "other")):
        assert not forgery.issued_at(token, *other)
    assert not forgery.issued_at("é.é.é", "secret", "ada", "dag")
    tomorrow = time.time() + timedelta(days=1).total_seconds()
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert not forgery.issued_at(token, "secret", "ada", "dag")


@pytest.mark.parametrize(
    ("headers", "is_foreign"),
    [
        ({"sec-fetch-site": "same-origin", "origin": "https://alias.example"}, False),
        ({"sec-fetch-site": "same-site"}, True),
        ({"origin": "http://inner:8080"}, False),
        ({"origin": "https://airflow.example"}, False),
        ({"origin": "https://wiki.example"}, True),
        ({"origin": "null"}, True),
        ({}, False),
    ],
)
def test_a_request_from_another_site_is_told_by_its_headers(headers, is_foreign):
    assert forgery.is_from_elsewhere({"host": "inner:8080", **headers}, "https://airflow.example/team") == is_foreign


def test_the_pages_need_none_of_the_numerics():
    loaded = "import sys, ebops_airflow.ui.app; sys.exit(sorted({'pandas', 'numba', 'scipy'} & {*sys.modules}) or 0)"
    done = subprocess.run([sys.executable, "-c", loaded], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
