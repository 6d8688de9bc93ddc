"""The fits that ebops 0.1 stored, frozen, and their translation into version 2. Never edit these structs."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct


class Array(Struct):
    shape: list[int]
    values: list[float | None]


class Mixture(Struct):
    weights: Array
    means: Array
    covariances: Array


class Channel(Struct):
    matrix: Array
    offset: Array
    noise: Mixture


class Poisson(Struct, tag="poisson"):
    scale: float
    background: float


class Geometric(Struct, tag="geometric"):
    pass


class Relation(Struct):
    channel: Channel | None
    source: Literal["given", "standing pairs", "reference", "links", "moments", "nothing"]
    label_density: Mixture | None
    feature_density: Mixture | None
    overlap: float
    counts: Poisson | Geometric | None
    lag: int


class ContextColumn(Struct):
    name: str
    centre: float
    scale: float
    levels: list[str] | None


class GaussianPrior(Struct, tag="gaussian_prior"):
    channel: Channel
    mixture: Mixture
    slopes: Array


class Atoms(Struct):
    values: Array
    weights: Array
    slopes: Array


class CountPrior(Struct, tag="count_prior"):
    model: Poisson | Geometric
    columns: list[Atoms]


class KernelScore(Struct, tag="kernel_score"):
    channel: Channel
    features: Array


class EmpiricalScore(Struct, tag="empirical_score"):
    channel: Channel
    labels: Array


class Robbins(Struct, tag="robbins"):
    model: Poisson | Geometric
    counts: list[Array]


Estimator = GaussianPrior | CountPrior | KernelScore | EmpiricalScore | Robbins


class Estimators(Struct):
    from_features: Estimator
    from_labels: Estimator | None
    feature_rows: int
    label_rows: int
    missing_at_random: bool


class Scores(Struct):
    context: list[ContextColumn]
    groups: dict[str, Estimators]


class Mix(Struct):
    gamma: float
    stretch: Array


class Density(Struct):
    parts: Mixture
    freedom: int


class Scale(Struct):
    origin: float
    width: float


class SwapModel(Struct, tag="robust"):
    scrambles: list[list[int]]
    density: Density
    slopes: Array
    orderings: list[tuple[int, int]]
    beyond_orderings: float
    empty_rates: Array
    wrong_centre: float
    wrong_scale: float
    scale: Scale
    alike: list[list[int]]


class PaperModel(Struct, tag="paper"):
    scrambles: list[list[int]]
    gaussian: Mixture


class SwapFit(Struct):
    context: list[ContextColumn]
    models: dict[str, SwapModel | PaperModel]
    borrowed: dict[str, float]


class Model(Struct):
    goal: Literal["check", "link", "fill", "unscramble", "repair"]
    options: dict[str, Any]  # each is an option still, and an empty `context_columns` still means none
    fits: dict[str, msgspec.Raw]


_FITS: dict[str, Any] = {
    "unscramble": SwapFit,
    "covariance": dict[str, Relation],
    "scores": Scores,
    "mix": dict[str, Mix],
}
_MIDNIGHT = re.compile(r'("\d{4}-\d\d-\d\d) 00:00:00"')


def upgrade(kind: str, content: bytes | msgspec.Raw) -> Any:
    """A model or a stage's fit, as the built-in values that version 2 would have stored."""
    if kind == "model":
        model = msgspec.json.decode(content, type=Model)
        fits = {stage: upgrade(stage, fit) for stage, fit in model.fits.items()}
        return {"goal": model.goal, "options": model.options, "fits": fits}
    fit = msgspec.to_builtins(msgspec.json.decode(content, type=_FITS.get(kind, Any)))
    if kind == "covariance":
        return _rekeyed({key: _relation(relation) for key, relation in fit.items()})
    if kind == "mix":
        return _rekeyed(fit)
    if kind == "unscramble":
        fit["type"] = "paper" if any(model["type"] == "paper" for model in fit["models"].values()) else "mixtures"
    if by_group := {"unscramble": "models", "scores": "groups"}.get(kind):
        return fit | {by_group: _rekeyed(fit[by_group])}
    return fit


def _relation(old: dict[str, Any]) -> dict[str, Any]:
    shared = {name: old[name] for name in ("source", "overlap", "lag")}
    if old["counts"]:
        return {"type": "counts", "model": old["counts"], **shared}
    return {"type": "linear", **{name: old[name] for name in ("channel", "label_density", "feature_density")}, **shared}


def _rekeyed(fits: dict[str, Any]) -> dict[str, Any]:
    """In version 2, a group's key spells a midnight as its date."""
    return {_MIDNIGHT.sub(r'\1"', key): fit for key, fit in fits.items()}
