"""`ebops rules`, `--ignore-rules`, and what a check says of rules."""

import json
import re
import shlex

import pytest

from ebops.cli.arguments import parser
from ebops.cli.flags import as_command
from ebops.cli.main import main
from tests.support import shop

EARLIER, LATER = shop.orders(rows=60), shop.orders([7], 60)
PRICE = "lookup(product, size -> price)"
AGAINST = ["--id-column", "id", "--reference", "earlier.csv"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EARLIER.to_csv("earlier.csv", index=False)


@pytest.fixture
def printed(capsys):
    def printed(*arguments, status=0):
        assert main(arguments) == status
        return capsys.readouterr().out

    return printed


def test_rules_are_printed_with_their_exceptions_and_names(printed):
    listed = json.loads(printed("rules", "earlier.csv", "--id-column", "id", "--json"))
    some, every = (printed("rules", "earlier.csv", "--id-column", "id", *more) for more in ([], ["--all"]))
    assert re.search(r"^low is never above high +0 of 420  order\(low <= high\)$", some, re.MULTILINE)
    assert [rule["name"] in some for rule in listed] == [True] * 20 + [False] * (len(listed) - 20)
    assert f"20 of {len(listed)} rules. --all" in some
    assert all(rule["name"] in every for rule in listed)
    assert list(listed[0]) == ["name", "kind", "columns", "text", "rows", "exceptions"]
    assert PRICE not in printed("rules", "earlier.csv", "--id-column", "id", "--all", "--ignore-rules", PRICE)


def test_a_weak_rule_of_the_reference_is_shown_if_the_table_breaks_it(printed):
    shop.emptied(LATER).to_csv("later.csv", index=False)
    assert re.search(r"30 of 60  fullness\(weight\)", printed("rules", "later.csv", *AGAINST))


def test_a_tiny_table_has_no_rules(printed):
    LATER[:3].to_csv("tiny.csv", index=False, sep=";")
    assert printed("rules", "tiny.csv", "--delimiter", ";").startswith("No rule was found.")
    assert json.loads(printed("rules", "tiny.csv", "--json")) == []


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        ([PRICE], [PRICE]),
        ([f"{PRICE}, key(*)", "form(a)"], [PRICE, "key(*)", "form(a)"]),
        ([f'"{PRICE}",key(*)'], [PRICE, "key(*)"]),
        ([f'key(*),"{PRICE}"'], ["key(*)", PRICE]),
        (["sum(net (EUR), tax,due, total)"], ["sum(net (EUR), tax,due, total)"]),
        (["sum(a), b, c)"], ["sum(a), b, c)"]),
        ([""], []),
    ],
)
def test_names_of_rules_keep_their_commas(texts, names):
    assert parser().parse_args(["check", "t.csv", *(f"--ignore-rules={text}" for text in texts)]).ignore_rules == names
    again = shlex.split(as_command("check", "t.csv", {"ignore_rules": names}))[1:]
    assert (parser().parse_args(again).ignore_rules or []) == names


@pytest.mark.parametrize("command", ["check", "repair"])
def test_the_printed_flags_let_a_meant_change_pass(command, printed):
    shop.in_cents(LATER).to_csv("later.csv", index=False)
    said = printed(command, "later.csv", *AGAINST, status=1)
    assert "With weight divided by 100, 60 rows would keep it" in said
    flags = shlex.split(re.search(r"If it is meant +add (.*)", said)[1])
    assert flags == ["--ignore-rules=form(weight)"]
    assert "If it is meant" not in printed(command, "later.csv", *AGAINST, *flags)


def test_a_pass_says_what_it_covers(printed):
    said = printed("check", "earlier.csv", "--id-column", "id")
    assert "code and link vouch for each other" in said
    assert "Nothing is promised for any other column" in said
    assert "Covered" not in printed("check", "earlier.csv", "--swap-columns", "low,high")
