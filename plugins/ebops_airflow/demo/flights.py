"""The demo's second act: real flights, a `dropna` before a `concat`, and a repair that is told nothing."""

import json
import shlex
from contextlib import chdir
from importlib.resources import files
from pathlib import Path

import pandas as pd

from ebops.cli.main import main as ebops

ROUTE = ["dest", "air_time", "distance"]
_COMMANDS = {"check flights.csv": 1, "repair flights.csv --output flights_repaired.csv --report flights.html": 0}


def true_flights() -> pd.DataFrame:
    with files(__package__).joinpath("flights.csv.gz").open("rb") as stream:
        table = pd.read_csv(stream, compression="gzip", engine="pyarrow", dtype_backend="pyarrow")
    return table.rename_axis("id").reset_index()


def careless_pipeline(flights: pd.DataFrame) -> pd.DataFrame:
    """One side goes through `dropna`, which takes out the cancelled flights, and is put back by position."""
    routes = flights.dropna(subset="dep_time")[ROUTE].reset_index(drop=True)
    return pd.concat([flights.drop(columns=routes.columns), routes], axis=1)


def perform(out: Path) -> bool:
    """Print the act. Returns whether both commands ended as they should."""
    flights = true_flights().drop(columns="id")
    given = careless_pipeline(flights)
    # The routes of the cancelled flights are in no cell, so the best repair leaves those empty.
    truth = flights.assign(**flights.dropna(subset="dep_time")[ROUTE])
    given.to_csv(out / "flights.csv", index=False)
    print(f"\nSecond act: {len(truth):,} real flights go through this code. ebops is told nothing.")
    print(f'    routes = flights.dropna(subset="dep_time")[{json.dumps(ROUTE)}].reset_index(drop=True)')
    print("    pd.concat([flights.drop(columns=routes.columns), routes], axis=1)")
    with chdir(out):
        for command, status in _COMMANDS.items():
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
