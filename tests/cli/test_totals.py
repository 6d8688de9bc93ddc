"""A last line of totals stays in place and is no data, and a last row of data is never taken for one."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from upath import UPath

from ebops.cli.main import main
from ebops.options import Options
from ebops.storage.files.packing import packed, unpacked
from ebops.storage.files.tables import Reading, read_file
from ebops.storage.files.writing import FileOutput
from tests.support.tables import faulty_batch

RNG = np.random.default_rng(0)
ORDERS = pd.DataFrame(
    {
        "order": range(1000, 1040),
        "placed": pd.date_range("2024-01-01", periods=40).strftime("%d/%m/%Y"),
        "customer": RNG.choice(["Shell", "Eni", "BP"], 40),
        "quantity": RNG.integers(1, 9, 40),
        "amount": RNG.uniform(50, 400, 40).round(2),
    }
)
QUANTITY, AMOUNT = ORDERS["quantity"].sum(), round(ORDERS["amount"].sum(), 2)
TWO = ORDERS[["customer", "amount"]]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(table, ending):
    Path("in.csv").write_text(f"{table.to_csv(index=False)}{ending}\n")
    return read_file(UPath("in.csv"), Options(), Reading())


@pytest.mark.parametrize(
    ("table", "ending"),
    [
        (ORDERS, f"Total,,,{QUANTITY},{AMOUNT}"),
        (ORDERS, f',,"Grand total:",-,"${AMOUNT:,}"'),
        (ORDERS, f",,,{QUANTITY},{AMOUNT}"),
        (ORDERS, f",,,,{AMOUNT + 300}"),  # a row was lost after the sum was taken
        (ORDERS, f"Ukupno,,,,{AMOUNT}"),
        (ORDERS, f"1040,,Summe,{QUANTITY + 9},{AMOUNT + 300}"),
        (ORDERS, f"Total,10/02/2024,,,{AMOUNT}"),
        (ORDERS, f"\n,,,,\nTotal,,,{QUANTITY},{AMOUNT}"),
        (ORDERS, f"Total,,,,{AMOUNT}\nAverage,,,,{AMOUNT / 40}\nSource: the ledger,,,,"),
        (ORDERS, f",,Average,,{AMOUNT / 40:.2f}"),
        (TWO, f"Average:,{AMOUNT / 40 + 2:.2f}"),
        (TWO, f"Average order,{AMOUNT / 40:.2f}"),
        (TWO, f"Subtotal,{AMOUNT}\nDiscount,-20\nShipping,12\nTotal,{AMOUNT - 8}"),
        (TWO, f"TOTAL,{AMOUNT + 300}"),
        (TWO.assign(amount=[-99.5, 101.25] * 20 + np.arange(40) / 100), ",42.8"),
        (ORDERS[["quantity", "amount"]], f"{QUANTITY},{AMOUNT}"),
        (ORDERS[["customer", "quantity", "amount"]], f"World,{QUANTITY},{AMOUNT}"),
    ],
)
def test_totals_are_no_rows_and_come_back_in_place_also_through_an_artifact(table, ending):
    file = read(table, ending)
    assert f"Line {42 + ending.count(chr(10), 0, 6)} of in.csv holds totals" in file.warnings[0]
    FileOutput.repaired(file.frame, unpacked(file.rows, packed(file))).write(UPath("out.csv"))
    assert Path("out.csv").read_text() == Path("in.csv").read_text()
    assert file.rows == read(table, "").rows


@pytest.mark.parametrize(
    ("table", "ending"),
    [
        (ORDERS, "1040,10/02/2024,Total,3,120.5"),
        (ORDERS, "1040,10/02/2024,Total,3,"),
        (ORDERS, f"1040,10/02/2024,Total,3,{AMOUNT * 0.9}"),
        (ORDERS, f"1040,10/02/2024,Shell,{QUANTITY},{AMOUNT}"),
        (ORDERS, f"1040,,,,{AMOUNT}"),
        (ORDERS, "1040,,,3,"),
        (ORDERS, ",,,,120.5"),
        (ORDERS, ",,,,99999999"),
        (TWO, "Total,399.99"),
        (TWO, "Total,"),
        *((TWO, f"{name},{AMOUNT / 40 + 2:.2f}") for name in ("Vox Media", "Media", "Mean Green")),
        (TWO, f"Shell,{AMOUNT}"),
        (TWO, f"Aramco,{AMOUNT}"),
        (TWO.assign(customer=["Men", "Women", "Total", "Other"] * 10), f"Total,{AMOUNT}"),
        (pd.DataFrame({"name": list("abcd"), "n": [1, 1, 2, 4], "m": [2, 2, 4, 8]}), "e,8,16"),
        (pd.DataFrame({"name": list("abcd"), "n": [0, 0, 1, 0]}), ",1"),
        (pd.DataFrame({"name": list("abcd"), "n": [1, 1, 1, 1], "m": [9, 3, 8, 5], "k": [7, 2, 7, 3]}), "e,4,6,"),
    ],
)
def test_a_last_row_of_data_stays_one(table, ending):
    assert len(read(table, ending).rows) == len(table) + 1


def test_a_sum_that_may_be_a_row_is_pointed_out():
    assert "Line 42 holds the total of 'amount'" in read(TWO, f"Aramco,{AMOUNT}").warnings[0]


def test_totals_may_leave_out_their_last_cells_and_a_part_of_the_rows_has_none():
    file = read(ORDERS, f"Total,,,{QUANTITY}")
    assert [len(file.take(range(count)).layout.footer) for count in (40, 39)] == [1, 0]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_repair_is_the_same_with_totals_and_its_output_can_be_read_again(suffix):
    truth, given, _ = faulty_batch(150)
    totals = {"id": "Total", "low": round(truth["low"].sum()), "high": round(truth["high"].sum())}
    table = pd.concat([given[list(totals)], pd.DataFrame([totals])])
    table.to_csv("in.csv", index=False), table.to_excel("in.xlsx", index=False)
    book = openpyxl.load_workbook("in.xlsx")
    book.active["B152"].number_format = "#,##0"
    book.save("in.xlsx")
    main(["unscramble", f"in.{suffix}", "--swap-columns=low,high", "--id-column=id", f"--output=out.{suffix}"])
    written = (pd.read_csv if suffix == "csv" else pd.read_excel)(f"out.{suffix}")
    assert written.iloc[-1].dropna().to_dict() == totals
    again = read_file(UPath(f"out.{suffix}"), Options(), Reading())
    assert again.rows["low"].to_pylist() == pytest.approx(truth["low"].tolist())
    assert suffix == "csv" or openpyxl.load_workbook("out.xlsx").active["B152"].number_format == "#,##0"
