"""What version 2 stored, frozen. What it shares with version 1 is taken from there. Never edit these structs."""

from typing import Any, Literal

from msgspec import Struct

from ebops.formats.version_1 import Array, Scores
from ebops.formats.version_2.relations import Agreement, Counts, Learned, Linear, Support
from ebops.formats.version_2.swaps import MixtureFit, PaperFit, ScoreFit

Goal = Literal["check", "link", "fill", "unscramble", "repair"]
Names = tuple[str, ...]


class Options(Struct):
    feature_columns: Names = ()
    label_columns: Names = ()
    swap_columns: Names = ()
    id_column: Names = ()
    label_id_column: Names = ()
    group_by: Names = ()
    carry_columns: Names = ()
    context_columns: Names | None = None
    order_by: str | None = None
    error_columns: Names = ()
    exposure_column: str | None = None
    noise_covariance: tuple[tuple[float, ...], ...] | None = None
    model: Literal["gaussian", "poisson", "geometric"] = "gaussian"
    poisson_scale: float = 1.0
    poisson_background: float = 0.0
    overlap: float | None = None
    gamma: float | Literal["paper"] | None = None
    level: float = 0.9
    pseudo_labels: bool = True
    permutations: tuple[Names, ...] | None = None
    ordered: Names = ()
    bounds: dict[str, tuple[float | str | None, float | str | None]] = {}
    false_alarm_rate: float = 0.001
    max_unlabeled: float = 0.0
    max_error_rate: float = 0.01
    method: Literal["auto", "paper"] = "auto"
    seed: int = 0


class Mix(Struct):
    gamma: float
    stretch: Array
    supports: list[Support] = []


class Fits(Struct):
    unscramble: ScoreFit | PaperFit | MixtureFit | None = None
    covariance: dict[str, Counts | Linear | Learned | Agreement] | None = None
    scores: Scores | None = None
    mix: dict[str, Mix] | None = None


class Origin(Struct):
    """How a batch was read, as the manifest of its first task has it."""

    goal: Goal
    options: Options
    conn_id: str | None
    source_table: str
    partition: dict[str, Any]
    files: dict[str, str] = {}
