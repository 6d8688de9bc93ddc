"""Spark's Parquet files pass through whole, and those of a table with a log are refused."""

from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from upath import UPath

from ebops.cli.main import main
from ebops.errors import InputError
from ebops.options import Options
from ebops.storage.files.packing import packed, unpacked
from ebops.storage.files.tables import Reading, read_file
from ebops.storage.files.writing import FileOutput
from tests.support.tables import faulty_batch

TRUTH, GIVEN, _ = faulty_batch(150)
SWAPS = ["--swap-columns", "low,high"]
FIRST, LAST = datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999_999)
SPARK = {"org.apache.spark.version": "3.5.1"}
LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-8e0b0c0e-5f0a-4c55-9d6e-0a1b2c3d4e5f.metadata.json",
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(table, name, *, int96=True):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, name, use_deprecated_int96_timestamps=int96)


def copied(name):
    """Through an artifact, as operators pass it on."""
    file = read_file(UPath(name), Options(), Reading())
    FileOutput.repaired(file.frame, unpacked(file.rows, packed(file))).write(UPath("out.parquet"))
    return pq.read_table("out.parquet")


def nanoseconds(*ticks):
    return pa.array(ticks, pa.timestamp("ns"))


def test_a_repair_keeps_the_first_and_the_last_day():
    save(pa.table(GIVEN).append_column("valid_to", pa.array([FIRST, LAST, None] * 50)), "in.parquet")
    main(["unscramble", "in.parquet", *SWAPS, "--output", "out.parquet", "--report", "report.html"])
    written = pq.read_table("out.parquet")
    assert written["valid_to"].to_pylist() == [FIRST, LAST, None] * 50
    assert written["low"].to_pylist() == TRUTH["low"].tolist()


def test_nested_times_are_kept_and_sparks_own_stay_instants_in_its_calendar():
    nested = {
        "list": [[LAST], None],
        "struct": [{"at": LAST, "n": 1}, None],
        "map": pa.array([[("to", LAST)], []], pa.map_(pa.string(), pa.timestamp("us"))),
    }
    save(table := pa.table({"at": [FIRST, LAST], **nested}), "in.parquet")
    assert copied("in.parquet").to_pylist() == table.to_pylist()
    save(table.replace_schema_metadata(SPARK | {"org.apache.spark.sql.parquet.row.metadata": "{}"}), "in.parquet")
    written = copied("in.parquet")
    assert written["at"].type == written["list"].type.value_type == pa.timestamp("us", "UTC")
    assert written.cast(table.schema).to_pylist() == table.to_pylist()
    assert written.schema.metadata == {b"org.apache.spark.version": b"3.5.1"}


@pytest.mark.parametrize("int96", [True, False])
def test_nanoseconds_are_written_only_where_there_are_some(int96):
    columns = {"idle": nanoseconds(1000, -5000), "real": nanoseconds(1001, -1)}
    save(pa.table(columns | {"list": pa.array([[1000], []], pa.list_(pa.timestamp("ns")))}), "in.parquet", int96=int96)
    written = copied("in.parquet")
    assert [written["idle"].type.unit, written["list"].type.value_type.unit] == ["us", "us"]
    assert [written[name].cast(pa.timestamp("ns")).combine_chunks() for name in columns] == list(columns.values())


def test_times_before_1970_from_an_older_pyarrow_are_kept():
    written = copied(Path(__file__).parents[1] / "fixtures" / "int96-pyarrow-18.parquet")
    assert written["at"].to_pylist() == [datetime(1960, 5, 1, 12, 30), datetime(2020, 1, 1)]


def test_a_folders_files_share_a_unit_or_are_refused_if_none_holds_them():
    (
        save(pa.table({"at": nanoseconds(1000)}), "days/1.parquet"),
        save(pa.table({"at": nanoseconds(1)}), "days/2.parquet"),
    )
    assert copied("days")["at"].combine_chunks() == nanoseconds(1000, 1)
    save(pa.table({"at": [LAST]}), "days/3.parquet")
    with pytest.raises(InputError, match="'at' of days holds both nanoseconds and times outside"):
        copied("days")


@pytest.mark.parametrize("kind", LOGS)
def test_a_table_with_a_log_is_neither_read_nor_written(kind, capsys):
    for name in ("lake/orders/data/day=1/part.parquet", "plain.parquet"):
        save(pa.table(GIVEN), name)
    (log := Path("lake/orders", LOGS[kind])).parent.mkdir(), log.write_text("{}")
    Path("link").symlink_to("lake/orders/data")
    places = ["lake", "lake/orders", "lake/orders/data/day=1", "lake/orders/data/day=1/part.parquet", "link"]
    uses = [
        *([place] for place in places),
        *(["plain.parquet", "--reference", place] for place in places),
        *(["plain.parquet", "--output", place] for place in (*places[1:], "lake/orders/new.parquet")),
    ]
    for use in uses:
        assert main(["unscramble", *use, *SWAPS]) == 2
        assert f"the {kind} table in" in capsys.readouterr().err
    assert not Path("lake/orders/new.parquet").exists()


def test_a_data_file_in_an_object_store_is_refused_too(tmp_path):
    table = UPath(f"memory://{tmp_path.name}/orders")
    (table / LOGS["Delta"]).write_text("{}"), (table / "day=1/part.parquet").write_bytes(GIVEN.to_parquet())
    with pytest.raises(InputError, match="the Delta table in"):
        read_file(table / "day=1/part.parquet", Options(), Reading())


def test_a_folder_of_other_metadata_is_no_log():
    save(pa.table({"n": [1]}), "data/in.parquet")
    Path("metadata").mkdir(), Path("metadata/orders.metadata.json").write_text("{}")
    assert copied("data")["n"].to_pylist() == [1]
