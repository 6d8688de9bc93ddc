"""Every option gives the same verdicts through the API, the command line, the operator and the suite."""

import json

import numpy as np
import pandas as pd
import pytest

import ebops
from ebops.batch.batch import Batch
from ebops.cli.main import main
from ebops.options import Options
from ebops_airflow import CheckBatchOperator
from ebops_gx import build_suite
from tests.support.gx_batches import pandas_batch, sql_batch
from tests.support.tables import (
    faulty_batch,
    labels_of,
    loans,
    pasted,
    sensors,
    shuffled,
    sides,
    with_uuids,
    without_rows,
)
from tests.support.tasks import execute

# A door that refuses an option can't forget it.
OF_REPAIRS = {"overlap", "gamma", "level", "pseudo_labels"}
NOT_TAKEN = {"api": OF_REPAIRS, "command": {*OF_REPAIRS, "label_id_column", "max_error_rate", "method"}}
TRUTH, GIVEN, OPTIONS = faulty_batch(200)
PAIRS = {**sides(TRUTH), "id_column": "id"}


def exchanged_series():
    """Only the order of the minutes shows the stretch."""
    walks = 50 + np.cumsum(np.random.default_rng(3).normal(0, 0.3, (1500, 2)), axis=0) + [0, 4]
    walks[600:900] = walks[600:900, ::-1]
    table = pd.DataFrame(walks.round(2), columns=["inside", "outside"]).assign(minute=range(1500))
    return table.sample(frac=1, random_state=0).assign(id=range(1500)).reset_index(drop=True)


def counts():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(200), "hours": rng.integers(1, 4, 200), "v0": rng.gamma(4, 50, 200).round(1)})
    return shuffled(table.assign(u0=rng.poisson(table["hours"] * (2 * table["v0"] + 1))), 0.2)


CASES = {
    "all faults": (
        GIVEN.assign(site=["a", "b"] * 100, note=[f"sample {row}" for row in range(200)]),
        OPTIONS
        | {"group_by": ["site"], "carry_columns": ["note"], "permutations": [["high", "low"]], "seed": 7}
        | {"ordered": ["low", "high"], "bounds": {"u0": [1, None]}, "max_unlabeled": 0.2, "false_alarm_rate": 0.01},
    ),
    "series": (
        exchanged_series(),
        {"swap_columns": ["inside", "outside"], "order_by": "minute", "context_columns": [], "id_column": "id"},
    ),
    "errors": (
        GIVEN.assign(e0=0.03, e1=0.03, e2=0.03),
        PAIRS | {"error_columns": ["e0", "e1", "e2"], "context_columns": ["low"]},
    ),
    "covariance": (GIVEN, PAIRS | {"noise_covariance": (0.001 * np.eye(3)).tolist()}),
    "counts": (
        counts(),
        {**sides(counts()), "id_column": "id", "model": "poisson", "exposure_column": "hours"}
        | {"poisson_scale": 2, "poisson_background": 1},
    ),
    "no names": (
        next(without_rows(loans(400), ["balance"], [50])),
        {"id_column": "id", "ignore_rules": ["key(note)", "dependence(amount, income)"]},
    ),
    "paper": (GIVEN, OPTIONS | {"method": "paper", "max_error_rate": 0.1, "label_id_column": "id"}),
    "repairs": (GIVEN, PAIRS | {"overlap": 0.5, "gamma": 0.5, "level": 0.5, "pseudo_labels": False}),
}


def spelled(value):
    if isinstance(value, dict):
        return ",".join(f"{name}={low}..{high or ''}" for name, (low, high) in value.items())
    if isinstance(value, list):
        return (";" if value and isinstance(value[0], list) else ",").join(map(spelled, value))
    return str(value)


def seen_by(suite, batch):
    """Of the gravest verdict that each expectation stands for, its status and its share."""
    results = [result for result in batch.validate(suite).results if "rows_examined" in result.result["details"]]
    return sorted(gist(result.result["details"]) for result in results)


def gist(verdict):
    return verdict["status"], round(verdict["share"] or 0, 6)


@pytest.fixture
def doors(duck, server, tmp_path, capsys):
    """Each takes a table and options, and gives the verdicts."""

    def gists(summary, options):
        found = sorted(map(gist, summary["check"].values()))
        return [min(found)] if Options.of(**options).names_no_columns else found

    def operator(table, options):
        duck.load("given", table)
        source = {"conn_id": "warehouse", "table": "given", "artifact_path": str(tmp_path)}
        return gists(execute(CheckBatchOperator(task_id="t", on_fault="warn", **source, **options))["summary"], options)

    def command(table, options):
        table.to_parquet(path := tmp_path / "given.parquet")
        capsys.readouterr()
        main(
            [
                "check",
                str(path),
                "--json",
                *(f"--{name.replace('_', '-')}={spelled(options[name])}" for name in options),
            ]
        )
        return gists(json.loads(capsys.readouterr().out), options)

    def on_sql(kind):
        return lambda table, options: seen_by(build_suite(**options), sql_batch(table, kind, server, tmp_path))

    return {
        "api": lambda table, options: gists(ebops.check(table, **options).summary, options),
        "command": command,
        "operator": operator,
        "pandas": lambda table, options: seen_by(build_suite(**options), pandas_batch(table)),
        "sqlite": on_sql("sqlite"),
        "postgres": on_sql("postgres"),
    }


def test_every_option_has_a_case_in_which_it_differs_from_its_default():
    cases, default = [Options.of(**options) for _, options in CASES.values()], Options()
    assert [
        name for name in Options.__struct_fields__ if all(getattr(one, name) == getattr(default, name) for one in cases)
    ] == []


def test_every_expectation_is_given_every_option():
    for _, options in CASES.values():
        for expectation in build_suite(**options).expectations[:-1]:
            assert Options.of(**expectation.dict(include=set(Options.__struct_fields__))) == Options.of(**options)


@pytest.mark.parametrize(
    "case", [name if name == "series" else pytest.param(name, marks=pytest.mark.slow) for name in CASES]
)
def test_the_engine_gets_the_same_options_and_gives_the_same_verdicts(doors, case, monkeypatch):
    (table, options), arrived, make = CASES[case], [], Batch.of
    monkeypatch.setattr(
        Batch, "of", lambda goal, given, *rest, **more: arrived.append(given) or make(goal, given, *rest, **more)
    )
    verdicts = {}
    for name in (name for name in doors if not NOT_TAKEN.get(name, set()) & set(options)):
        arrived.clear()
        verdicts[name] = doors[name](table, options)
        assert arrived[0] == Options.of(**options), name
    assert verdicts == dict.fromkeys(verdicts, verdicts["operator"])
    assert verdicts["operator"][0][0] == "found"


@pytest.mark.slow
def test_with_uuids_a_file_or_frame_has_an_order_of_arrival_and_a_warehouse_has_none(doors):
    table, options = with_uuids(next(without_rows(loans(400), ["balance"], [50]))), {"id_column": "uuid"}
    expected = doors["api"](table, options)
    assert expected[0][0] == "found"
    by_serial = table.sample(frac=1, random_state=0)
    assert [doors[name](by_serial, options) for name in ("api", "operator", "sqlite")] == [expected] * 3
    by_arrival = table.drop(columns="id")
    assert [doors[name](by_arrival, options) for name in ("command", "pandas")] == [expected] * 2
    assert doors["sqlite"](by_arrival, options) == doors["sqlite"](by_arrival[::-1], options) != expected


def test_with_no_ids_a_sql_batch_keeps_its_own_order_also_in_a_sample(doors, server, tmp_path):
    table = sensors(6000, 1, noise=1.5).round(3)
    table = pasted(table, labels_of(table), np.r_[:4500, 4501:6000, 4500])
    expected = doors["api"](table, sides(table))
    assert expected[0][0] == "found"
    assert doors["sqlite"](table, sides(table)) == expected
    sampled = sql_batch(table, "sqlite", server, tmp_path).validate(build_suite(**sides(table), sample_size=3000))
    [aligned] = (result.result["details"] for result in sampled.results if not result.success)
    assert (aligned["rows_examined"], aligned["pattern"]) == (
        3000,
        ebops.check(table, **sides(table)).findings["shuffled"].pattern,
    )


@pytest.mark.slow
def test_one_bad_row_in_a_large_sql_batch_is_not_missed(doors):
    table = pd.DataFrame({"id": range(210_000), "amount": np.arange(210_000) % 7 + 1.0})
    table.loc[1500, "amount"] = -1
    options = {"id_column": "id", "bounds": {"amount": [0, None]}}
    assert doors["sqlite"](table, options) == doors["api"](table, options) == [("found", 0.000005)]
