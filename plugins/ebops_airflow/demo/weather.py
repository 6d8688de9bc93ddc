"""The demo's data, its damage, and the score of a repair against the truth."""

from importlib.resources import files

import numpy as np
import pandas as pd

QUANTITIES = ("temp", "dew_point", "pressure", "wind")
FEATURES = [f"jfk_{name}" for name in QUANTITIES]
LABELS = [f"lga_{name}" for name in QUANTITIES]
SWAPPED = FEATURES[:2]
DAMAGED_MONTH, CLEAN_MONTH = 4, 5
DAMAGE = "10% of labels on the wrong rows, 10% missing, 3% of rows with temperature and dew point exchanged"


def true_weather() -> pd.DataFrame:
    with files(__package__).joinpath("weather.csv.gz").open("rb") as stream:
        table = pd.read_csv(stream, compression="gzip", parse_dates=["observed_at"])
    return table.rename_axis("id").reset_index()


def damaged(truth: pd.DataFrame, seed: int) -> pd.DataFrame:
    rng, table = np.random.default_rng(seed), truth.copy()
    month = truth.index[truth["observed_at"].dt.month == DAMAGED_MONTH]
    shuffled, missing = np.split(rng.choice(month, 2 * round(0.1 * len(month)), replace=False), 2)
    swapped = rng.choice(month, round(0.03 * len(month)), replace=False)
    table.loc[shuffled, LABELS] = truth.loc[np.roll(shuffled, 1), LABELS].to_numpy()
    table.loc[missing, LABELS] = np.nan
    table.loc[swapped, SWAPPED] = truth.loc[swapped, SWAPPED[::-1]].to_numpy()
    return table


def score(truth: pd.DataFrame, given: pd.DataFrame, repaired: pd.DataFrame) -> list[tuple[str, str]]:
    """For tables of the same rows in the same order."""
    filled, lines = repaired["ebops_fill_status"] == "filled", []
    for title, columns, moved in (
        ("Misplaced labels", LABELS, repaired["ebops_link_status"] == "linked"),
        ("Swapped rows", SWAPPED, repaired["ebops_swap_status"] == "unscrambled"),
    ):
        was_right, is_right = ((table[columns] == truth[columns]).all(axis=1) for table in (given, repaired))
        wrong = ~was_right & given[columns].notna().all(axis=1)
        restored, mistaken = (wrong & is_right).sum(), (moved & ~is_right).sum()
        alone = (wrong & ~is_right & ~moved).sum()
        fixed = f"{restored} of {wrong.sum()} restored ({restored / max(wrong.sum(), 1):.0%})"
        lines.append((title, f"{fixed}, {alone} not moved, {mistaken} wrongly changed"))
    untouched = (given[FEATURES + LABELS] == truth[FEATURES + LABELS]).all(axis=1)
    intact = (repaired[FEATURES + LABELS] == truth[FEATURES + LABELS]).all(axis=1)
    lines.append(("Sound rows", f"{(untouched & intact).sum()} of {untouched.sum()} left alone"))
    ours, raw = (
        np.sqrt(np.square(repaired.loc[filled, side].to_numpy() - truth.loc[filled, LABELS].to_numpy()).mean(axis=0))
        for side in (LABELS, FEATURES)
    )
    errors = ", ".join(
        f"{name} {mine:.2f} ({theirs:.2f})" for name, mine, theirs in zip(QUANTITIES, ours, raw, strict=True)
    )
    return [*lines, ("Pseudo-label RMSE", f"{errors}; raw features' in brackets")]
