"""Where a file can be read in two ways, an operator's message names `reading`, and that settles it."""

import openpyxl
import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG

import ebops_airflow as provider

DAYS = [f"{1 + row % 12:02}/{1 + row // 12:02}/2024" for row in range(40)]
ROWS = pd.DataFrame({"id": range(40), "x": range(100, 140), "y": range(200, 240), "shop": "Zürich"})
COLUMNS = {"conn_id": None, "id_column": "id", "feature_columns": ["x"], "label_columns": ["y"]}


def write_sheets(path):
    book = openpyxl.Workbook()
    for page in (book.active, book.create_sheet("2024")):
        for row in (ROWS.columns, *ROWS.to_numpy()):
            page.append(list(row))
    book.save(path)


@pytest.mark.parametrize(
    ("write", "key", "value", "second"),
    [
        (ROWS.assign(x=DAYS).to_csv, "date_format", "%d/%m/%Y", pd.Timestamp("2024-01-02").date()),
        (ROWS.assign(x=ROWS["x"].map("1,{}".format), y=ROWS["y"].map("2,{}".format)).to_csv, "decimal", ",", 1.101),
        (ROWS.assign(x=["kaputt", *ROWS["x"][1:]]).to_csv, "missing", "kaputt", 101),
        (lambda path: ROWS.to_csv(path, encoding="cp1252"), "encoding", "cp1252", 101),
        (write_sheets, "sheet", 2024, 101),
    ],
)
def test_the_way_out_that_an_error_names_works(run, tmp_path, write, key, value, second):
    write(path := tmp_path / ("in.xlsx" if key == "sheet" else "in.csv"))
    source = {"table": str(path), "on_fault": "warn", **COLUMNS}
    with pytest.raises(AirflowFailException, match=rf'In an operator, that is reading=\{{"{key}": \.\.\.'):
        run(provider.CheckBatchOperator, **source)
    gate = run(provider.CheckBatchOperator, **source, reading={key: value})
    assert pd.read_parquet(f"{gate['path']}/table.parquet")["x"][1] == second


def test_a_warning_names_the_way_out_too(run, tmp_path):
    ROWS.assign(y=ROWS["y"].mask(ROWS["id"] < 4, -999)).to_csv(path := tmp_path / "in.csv")
    source = {"table": str(path), "on_fault": "warn", **COLUMNS}
    assert 'reading={"missing": ...}' in run(provider.CheckBatchOperator, **source)["summary"]["warnings"][0]
    summary = run(provider.CheckBatchOperator, **source, reading={"missing": [-999]})["summary"]
    assert (summary["check"]["unlabeled"]["share"], summary["warnings"]) == (0.1, [])


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_later_task_and_its_retry_write_as_the_first_read(run, tmp_path, output):
    days = pd.date_range("2024-03-01", periods=40).strftime("%d|%m|%Y")
    truth = ROWS.assign(x=pd.date_range("2024-02-01", periods=40).strftime("%d|%m|%Y"), y=days)
    truth.assign(y=truth["y"].mask(truth["id"] == 20, "kaputt")).to_csv(tmp_path / "in.csv", sep=":", encoding="cp1252")
    reading = {"date_format": "%d|%m|%Y", "missing": "kaputt", "encoding": "cp1252", "delimiter": ":"}
    source = {"table": str(tmp_path / "in.csv"), "partition": {"shop": "Zürich"}, "reading": reading, **COLUMNS}
    gate = run(provider.CheckBatchOperator, **source, on_fault="warn")
    for _ in range(2):
        run(provider.WritePseudoLabelsOperator, upstream=gate, output_table=str(path := tmp_path / output))
    if output == "out.csv":
        assert pd.read_csv(path, sep=":", encoding="cp1252")["y"].tolist() == days.tolist()
    else:
        assert pd.to_datetime(pd.read_parquet(path)["y"]).dt.strftime("%d|%m|%Y").tolist() == days.tolist()
    with pytest.raises(AirflowFailException, match="reading belongs on the first task"):
        run(provider.WritePseudoLabelsOperator, upstream=gate, reading=reading)


def test_groups_are_split_in_a_file_that_needs_a_reading(tmp_path):
    ROWS.to_csv(path := tmp_path / "in.csv", encoding="cp1252")
    with DAG("split"):
        split = provider.SplitGroupsOperator(
            task_id="split", table=str(path), column="shop", reading={"encoding": "{{ params.encoding }}"}
        )
    split.render_template_fields({"params": {"encoding": "cp1252"}})
    assert split.execute({}) == [{"shop": ["Zürich"]}]


@pytest.mark.parametrize("reading", [{"date-format": "%d"}, {"decimal": ";"}, {"delimiter": "||"}, "cp1252"])
def test_a_reading_that_means_nothing_is_refused(run, tmp_path, reading):
    ROWS.to_csv(path := tmp_path / "in.csv")
    with pytest.raises(AirflowFailException, match="reading can't be used"):
        run(provider.CheckBatchOperator, table=str(path), reading=reading, **COLUMNS)
