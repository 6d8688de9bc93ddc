import numpy as np
import pandas as pd
import pytest

import ebops

COLUMNS = ["make", "model"]


def classes(count=12, rows=3000, seed=0):
    """Each make has one model, and their spellings don't tell the two apart."""
    rng = np.random.default_rng(seed)
    words = np.array(["".join(rng.choice(list("abcdefgh"), 6)) for _ in range(2 * count)])
    shares = 1 / np.arange(1, count + 1)
    kind = rng.choice(count, rows, p=shares / shares.sum())
    return pd.DataFrame({"make": words[kind], "model": words[count + kind]}), kind, rng


def mirrored(table, rows):
    return table.assign(make=table["make"].mask(rows, table["model"]), model=table["model"].mask(rows, table["make"]))


def is_left_alone(table, **options):
    return ebops.repair(table, **options).changes.empty


@pytest.mark.parametrize("count", [5, 12, 50])
@pytest.mark.parametrize("as_codes", [False, True])
def test_few_classes_are_put_back_with_no_column_names(count, as_codes):
    truth, kind, rng = classes(count)
    if as_codes:
        codes = rng.permutation(900)
        truth = pd.DataFrame({"make": codes[kind], "model": codes[count + kind]})
    given = mirrored(truth, rng.random(len(truth)) < 0.03)
    assert ebops.repair(given).table[COLUMNS].equals(truth)


def test_the_finding_gives_the_share_even_with_too_few_kinds_for_a_score():
    truth, _, rng = classes(6)
    struck = rng.random(len(truth)) < 0.03
    finding = ebops.check(mirrored(truth, struck), swap_columns=COLUMNS).findings["scrambled"]
    assert finding.share == pytest.approx(struck.mean())
    assert "in each other's columns" in finding.message


def test_copies_of_one_odd_row_prove_nothing():
    truth, kind, rng = classes()
    assert is_left_alone(mirrored(truth, (kind == 1) & (rng.random(len(kind)) < 0.2)))


def test_kinds_with_rates_of_their_own_are_sound():
    truth, kind, rng = classes()
    assert is_left_alone(mirrored(truth, rng.random(len(kind)) < np.resize([0.005, 0.1, 0.03], 12)[kind]))


def test_classes_that_both_columns_share_are_sound():
    _, home, rng = classes()
    away = (home + rng.integers(1, 12, len(home))) % 12
    assert is_left_alone(pd.DataFrame({"home": home, "away": away}).map("team {}".format))


@pytest.mark.parametrize("constant", [0, 7])
def test_a_value_that_is_in_every_row_marks_a_direction(constant):
    _, kind, rng = classes(6)
    ledger = pd.DataFrame({"make": 10.0 * (kind + 1), "model": float(constant)})
    assert is_left_alone(mirrored(ledger, rng.random(len(kind)) < 0.03))


def test_another_column_may_explain_the_mirrored_rows_but_a_clock_may_not():
    truth, _, rng = classes()
    back = rng.random(len(truth)) < 0.03
    assert is_left_alone(mirrored(truth, back).assign(leg=np.where(back, "back", "out")))
    clock = np.arange(len(truth))
    repaired = ebops.unscramble(mirrored(truth, clock > 2850).assign(clock=clock), swap_columns=COLUMNS).table
    assert repaired[COLUMNS].equals(truth)


def test_a_reference_says_what_is_usual_and_which_way_round():
    truth, _, rng = classes()
    usual, given, most = (mirrored(truth, rng.random(len(truth)) < share) for share in (0.03, 0.03, 0.9))
    assert is_left_alone(given, swap_columns=COLUMNS, reference=usual)
    for table in (given, most):
        assert ebops.unscramble(table, swap_columns=COLUMNS, reference=truth).table[COLUMNS].equals(truth)


def test_groups_share_the_test():
    truth, _, rng = classes(6)
    given = mirrored(truth, rng.random(len(truth)) < 0.03).assign(shop=rng.choice(["a", "b"], len(truth)))
    assert ebops.unscramble(given, swap_columns=COLUMNS, group_by=["shop"]).table[COLUMNS].equals(truth)
