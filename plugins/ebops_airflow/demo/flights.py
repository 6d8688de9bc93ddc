"""The demo's second act: real flights, a careless join, and a repair that is told nothing."""

import shlex
from contextlib import chdir
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from ebops.cli.main import main as ebops

ROUTE = ["dest", "air_time", "distance"]
_DAYS_SHOWN = 3
_ROWS_LOST = 3


def true_flights() -> pd.DataFrame:
    with files(__package__).joinpath("flights.csv.gz").open("rb") as stream:
        table = pd.read_csv(stream, compression="gzip", engine="pyarrow", dtype_backend="pyarrow")
    return table.rename_axis("id").reset_index()


def carelessly_joined(truth: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The route's columns lose a few rows, and are then put back beside the others by position."""
    lost = np.random.default_rng(seed).choice(len(truth) // 2, _ROWS_LOST, replace=False)
    routes = truth[ROUTE].drop(truth.index[lost])
    return truth.assign(**routes.set_axis(truth.index[: len(routes)]))


def perform(out: Path, seed: int) -> bool:
    """Print the act. Returns whether both commands ended as they should."""
    truth = true_flights().drop(columns="id")
    truth = truth[truth["flight_date"].isin(truth["flight_date"].unique()[:_DAYS_SHOWN])]
    given = carelessly_joined(truth, seed)
    given.to_csv(out / "flights.csv", index=False)
    print(f"\nSecond act: {len(truth):,} real flights. A join loses {_ROWS_LOST} rows of {', '.join(ROUTE)}, and")
    print("pastes the rest back by position. Every value is still a valid one. ebops is told nothing.")
    with chdir(out):
        for command, status in (("check flights.csv", 1), ("repair flights.csv --output flights_repaired.csv", 0)):
            print(f"\n$ ebops {command}", flush=True)
            if ebops(shlex.split(command)) != status:
                return False
    repaired = pd.read_csv(out / "flights_repaired.csv", engine="pyarrow", dtype_backend="pyarrow")
    was_right, is_right = (_cells(table[truth.columns]).eq(_cells(truth)).all(axis=1) for table in (given, repaired))
    print(
        f"\nAgainst the known truth: {(is_right & ~was_right).sum():,} of {(~was_right).sum():,} damaged rows are "
        f"restored, and {(is_right & was_right).sum():,} of {was_right.sum():,} sound rows are left alone."
    )
    return True


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    """As text, so that two empty cells are equal."""
    return table.astype("string").fillna("")
