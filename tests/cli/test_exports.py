"""Money, percentages and dates as exports write them are the same values as plain ones, and keep their spelling."""

import re
from datetime import UTC, date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from upath import UPath

from ebops.cli.main import main
from ebops.errors import InputError
from ebops.options import Options
from ebops.storage.files.packing import packed, unpacked
from ebops.storage.files.spelling import Spelling
from ebops.storage.files.tables import Reading, read_file
from ebops.storage.files.writing import FileOutput

DAY, NOON = date(2024, 2, 1), datetime(2024, 2, 1, 13, 5)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*cells, other="x", spelling=None, **options):
    pd.DataFrame({"other": other, "y": cells}).to_csv("in.csv", index=False)
    return read_file(UPath("in.csv"), Options.of(**options), Reading(spelling or Spelling()))


def with_estimate(file, value, output="out.csv", **others):
    """Write the file, by way of an artifact, with its last label filled."""
    file, is_last = unpacked(file.rows, packed(file)), np.arange(len(file.rows)) == len(file.rows) - 1
    added = {f"ebops_y_{name}": np.where(is_last, end, np.nan) for name, end in others.items()}
    frame = file.frame.assign(y=file.frame["y"].mask(is_last, value), ebops_y_filled=is_last, **added)
    FileOutput.repaired(frame, file).write(UPath(output))


@pytest.mark.parametrize(
    ("positive", "negative", "estimate"),
    [
        ("$1,918.62", "-$5.00", "-$12,345.68"),
        ("$1,918.62", "$-5.00", "$-12,345.68"),
        ("$1,918.62", "($5.00)", "($12,345.68)"),
        ("$   1,918.62", "$ (5.00)", "$ (12,345.68)"),
        ("1,918.62", "(5.00)", "(12,345.68)"),
        ("1.918,62", "5,00-", "12.345,68-"),
        ("1.918,62 €", "-5,00 €", "-12.345,68 €"),
        ("1\u202f918,62\u00a0€", "\u22125,00\u00a0€", "-12\u202f345,68\u00a0€"),
        ("R$ 1.918,62", "-R$ 5,00", "-R$ 12.345,68"),
        ("CHF 1'918.62", "CHF -5.00", "CHF -12'345.68"),
        ("1918.62 USD", "-5.00 USD", "-12345.68 USD"),
        ("1 918,62 zł", "-5,00 zł", "-12 345,68 zł"),
        ("kr. 1.918,62", "kr. -5,-", "kr. -12.345,68"),
        ("191862.0%", "-500.0%", "-1234567.8%"),
    ],
)
def test_amounts_are_numbers_and_an_estimate_is_spelled_like_them(positive, negative, estimate):
    negatives = [negative, negative.replace("5,-", "6,00"), negative.replace("5,-", "7,00")]
    file = read(positive, *negatives, None, label_columns="y")
    assert file.rows["y"].to_pylist()[:2] == [1918.62, -5]
    with_estimate(file, -12345.678)
    assert pd.read_csv("out.csv", dtype=str)["y"].tolist() == [positive, *negatives, estimate]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,918", "$2,000"], [1918, 2000]),
        (["1.918 €", "950 €"], [1918, 950]),
        (["$3.459", "$3.199"], [3.459, 3.199]),
        (["₹1,23,456.50", "₹ -"], [123456.5, 0]),
        (["12,5 %", "7 %", "0"], [0.125, 0.07, 0]),
        (["JPY 1200", "JPY 30"], [1200, 30]),
        (["PEN-12", "PEN-7"], ["PEN-12", "PEN-7"]),
        (["R12", "R7"], ["R12", "R7"]),
        (["R10.1", "R10.10", "R50.9", "I10"], ["R10.1", "R10.10", "R50.9", "I10"]),
        (["CAD 101", "PHP 102"], ["CAD 101", "PHP 102"]),
        (["R12.50", "R1,200.00", "R7"], [12.5, 1200, 7]),
        (["EUR 12.5", "EUR 7"], [12.5, 7]),
        (["30 Sept 2024", "1 Oct 2024"], [date(2024, 9, 30), date(2024, 10, 1)]),
        (["SKU 12", "SKU 7"], ["SKU 12", "SKU 7"]),
        (["1", "2-", "2", "3+"], ["1", "2-", "2", "3+"]),
        (["(0.12)", "(0.07)"], ["(0.12)", "(0.07)"]),
        (["18.05.00", "05.18.00", "18.00.00", "19.45.00"], ["18.05.00", "05.18.00", "18.00.00", "19.45.00"]),
        (["1.2.10", "1.13.11"], ["1.2.10", "1.13.11"]),
        (["01/01/2023", "02/02/2024"], [date(2023, 1, 1), date(2024, 2, 2)]),
        (["13/01/2024", "2024-02-01", "1/2/2024 13:05"], [datetime(2024, 1, 13), datetime(2024, 2, 1), NOON]),
    ],
)
def test_values_that_only_their_column_explains(cells, values):
    assert read(*cells).rows["y"].to_pylist() == values


def test_dotted_codes_and_times_of_day_are_words():
    assert not read("18.05.00", "05.18.00", "18.00.00", "19.45.00", "10.0.0.1", label_columns="y").warnings


def test_an_interval_is_rounded_outwards_and_digits_are_grouped_as_in_india():
    with_estimate(read("₹1,23,456.50", None, label_columns="y"), 7654321.0, low=1.019, high=2.011)
    last = pd.read_csv("out.csv", dtype=str).iloc[-1]
    assert last[["y", "ebops_y_low", "ebops_y_high"]].tolist() == ["₹76,54,321.00", "₹1.01", "₹2.02"]


@pytest.mark.parametrize("cells", [("$5.00", "€5.00"), ("5%", "7")])
def test_a_label_in_two_units_is_refused(cells):
    with pytest.raises(InputError, match=f"holds '{cells[1]}' on line 3, among amounts in"):
        read(*cells, label_columns="y")


def test_equal_amounts_in_two_currencies_stay_apart_when_no_column_is_named():
    file = read("$5.00", "€5.00", "$7.50")
    assert (file.rows["y"].to_pylist(), "among amounts in $" in file.warnings[0]) == (["$5.00", "€5.00", "$7.50"], True)


@pytest.mark.parametrize(
    ("example", "text", "value"),
    [
        ("31/01/2024", "01/02/2024", DAY),
        ("01/31/2024", "02/01/2024", DAY),
        ("1/31/2024", "2/1/2024", DAY),
        ("31.01.2024", "01.02.2024", DAY),
        ("31-01-24", "01-02-24", DAY),
        ("31/12/9999", "01/02/2024", DAY),
        ("2024/01/31", "2024/02/01", DAY),
        ("03-JAN-24", "01-FEB-24", DAY),
        ("3 January 2024", "1 February 2024", DAY),
        ("Wed, Jan 3, 2024", "Thu, Feb 1, 2024", DAY),
        ("31/01/2024 09:30", "01/02/2024 13:05", NOON),
        ("1/31/2024 9:30:15 AM", "2/1/2024 1:05:00 PM", NOON),
        ("31.01.2024, 09:30:15.250", "01.02.2024, 13:05:00.000", NOON),
        ("31/01/2024 09:30 +01:00", "01/02/2024 14:05 +01:00", NOON.replace(tzinfo=UTC)),
        ("2024-01-31T09:30Z", "2024-02-01T13:05Z", NOON.replace(tzinfo=UTC)),
    ],
)
def test_dates_are_read_and_an_estimate_is_spelled_like_them(example, text, value):
    assert read(example, text, label_columns="y").rows["y"][1].as_py() == value
    with_estimate(read(example, None, label_columns="y"), value)
    assert pd.read_csv("out.csv", dtype=str)["y"].tolist() == [example, text]


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        (("01/02/2024", "03/04/2024"), "no value shows which is the day"),
        (("13/02/2024", "02/13/2024"), "some of its dates have the day first, and others the month"),
        (("13/02/55", "14/02/85"), "its two digits leave the year open"),
        (("24/01/31", "24/02/15"), "its two digits leave the year open"),
    ],
)
def test_dates_that_could_be_read_in_two_ways_are_not_guessed(cells, why):
    for options in ({"label_columns": "y"}, {"swap_columns": ["other", "y"]}):
        with pytest.raises(InputError, match=f"holds '{cells[0]}' on line 2, and {why}"):
            read(*cells, **options)
    for options in ({}, {"id_column": "y"}):
        file = read(*cells, **options)
        assert (file.rows["y"].to_pylist(), why in file.warnings[0]) == (list(cells), True)


def test_another_column_or_the_flag_says_which_is_the_day():
    assert read("01/02/2024", other="13/02/2024").rows["y"].to_pylist() == [DAY]
    told = Spelling(date_format="%m/%d/%Y")
    assert read("02/01/2024 13:05", spelling=told).rows["y"].to_pylist() == [NOON]
    with pytest.raises(InputError, match="'13/02/2024' on line 3"):
        read("02/01/2024", "13/02/2024", spelling=told, label_columns="y")


def test_ids_that_are_dates_go_in_the_order_of_time():
    assert read("31/01/2024", "01/02/2024", id_column="y").rows["y"].to_pylist() == ["2024-01-31", "2024-02-01"]


def orders(rows=200):
    rng = np.random.default_rng(0)
    placed = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=rows), "D")
    quantity = rng.uniform(1, 90, rows).round(1)
    return pd.DataFrame(
        {
            "placed": placed.date,
            "due": (placed + pd.Timedelta(days=30)).date,
            "quantity": quantity,
            "total": (quantity * 41.3 + rng.normal(0, 1, rows)).round(2),
            "rebate": rng.integers(1, 300, rows) / 1000,
            "clerk": rng.choice(["Ann", "Bo", "Cy"], rows),
        }
    )


def as_exported(table):
    spellings = {"placed": "{:%d/%m/%Y}", "due": "{:%d/%m/%Y}", "total": "${:,.2f}", "rebate": "{:.1%}"}
    return table.assign(**{name: table[name].map(form.format) for name, form in spellings.items()})


def shifted(table, *names):
    return table.assign(**{name: table[name].drop(index=50).reset_index(drop=True) for name in names})


def swapped(table, *names):
    table = table.astype(object)
    table.loc[20:27, list(names)] = table.loc[20:27, list(names[::-1])].to_numpy()
    return table


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "names", "flags"),
    [
        (shifted, ["total"], ["--feature-columns=quantity", "--label-columns=total", "--no-pseudo-labels"]),
        (shifted, ["due"], ["--feature-columns=placed", "--label-columns=due", "--no-pseudo-labels"]),
        (swapped, ["total", "rebate"], ["--swap-columns=total,rebate"]),
        (swapped, ["total", "clerk"], ["--swap-columns=total,clerk"]),
        (swapped, ["due", "clerk"], ["--swap-columns=due,clerk"]),
        pytest.param(swapped, ["total", "rebate"], [], marks=pytest.mark.slow),
    ],
)
def test_an_export_is_repaired_as_the_plain_file_is(damage, names, flags):
    restored = []
    for truth in (orders().astype(str), as_exported(orders()).astype(str)):
        damage(truth, *names).to_csv("in.csv", index=False)
        main(["repair", "in.csv", *flags, "--output", "out.csv"])
        restored.append((pd.read_csv("out.csv", dtype=str)[truth.columns] == truth).all(axis=1).tolist())
    assert restored[0] == restored[1]
    assert sum(restored[1]) >= 197


def test_a_command_fills_money_as_money_and_logs_it_so():
    truth = as_exported(orders())
    truth.assign(total=truth["total"][10:]).to_csv("in.csv", index=False)
    flags = ["--feature-columns=quantity", "--label-columns=total", "--output=out.csv", "--changes=log.csv"]
    main(["fill", "in.csv", *flags])
    filled = pd.read_csv("out.csv", dtype=str)["total"][:10]
    assert all(re.fullmatch(r"\$(\d,)?\d{1,3}\.\d\d", cell) for cell in filled)
    assert filled.str.replace("[$,]", "", regex=True).astype(float).tolist() == pytest.approx(
        orders()["total"][:10], abs=5
    )
    assert pd.read_csv("log.csv")["new_value"].tolist() == filled.tolist()


def workbook(*rows):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    for line, row in enumerate(rows, 2):
        for place, (value, form) in enumerate(row, 1):
            book.active.cell(line, place, value).number_format = form
    book.save("in.xlsx")


def cells_of(name):
    return [[(cell.value, cell.number_format) for cell in row[:2]] for row in openpyxl.load_workbook(name).active][1:]


def test_a_workbooks_formats_follow_their_values_and_an_estimate_gets_its_columns():
    day, money, share = (NOON, "dd/mm/yyyy"), (5.5, '"$"#,##0.00'), (0.125, "0.0%")
    workbook([day, money], [share, money], [money, share], [day, (None, "General")])
    file = read_file(UPath("in.xlsx"), Options.of(swap_columns=["x", "y"]), Reading())
    with_estimate(file, 7.25, "out.xlsx")
    assert cells_of("out.xlsx") == [[day, money], [share, money], [money, share], [day, (7.25, money[1])]]
    workbook([share, money], [money, share])
    file = read_file(UPath("in.xlsx"), Options.of(swap_columns=["x", "y"]), Reading())
    frame = file.frame.assign(x=0.125, y=5.5, ebops_swap_status=["kept", "unscrambled"])
    FileOutput.repaired(frame, file).write(UPath("out.xlsx"))
    assert cells_of("out.xlsx") == [[share, money]] * 2


def test_currencies_that_only_a_workbooks_formats_show_are_not_mixed():
    workbook([(1, "0"), (5, '"$"0')], [(2, "0"), (5, "0 [$€-407]")])
    with pytest.raises(InputError, match=r"on line 3, among amounts in \$"):
        read_file(UPath("in.xlsx"), Options.of(label_columns="y"), Reading())


def test_money_that_is_text_stays_text_in_every_kind_of_output():
    for output, opened in (("out.xlsx", pd.read_excel), ("out.parquet", pd.read_parquet)):
        with_estimate(read("$1,918.62", "NA", "($5.00)", None, label_columns="y"), 7.5, output)
        assert opened(output)["y"].fillna("empty").tolist() == ["$1,918.62", "empty", "($5.00)", "$7.50"]
    workbook([(1, "0"), ("1.918,62 €", "@")], [(2, "0")])
    with_estimate(read_file(UPath("in.xlsx"), Options.of(label_columns="y"), Reading()), 7.5, "out.xlsx")
    assert [row[1][0] for row in cells_of("out.xlsx")] == ["1.918,62 €", "7,50 €"]
