"""The relations of version 2. Never edit these structs."""

from typing import Literal

from msgspec import Struct, field

from ebops.formats.version_1 import Array, Channel, Geometric, Mixture, Poisson


class Relation(Struct, kw_only=True):
    source: Literal["given", "standing pairs", "reference", "links", "moments", "nothing"]
    overlap: float = 0.5
    lag: int = 0


class Counts(Relation, tag="counts"):
    model: Poisson | Geometric


class Linear(Relation, tag="linear"):
    channel: Channel
    label_density: Mixture | None = None
    feature_density: Mixture | None = None


class Levels(Struct, tag="levels"):
    levels: list[str]
    indicators: int = 0


class Numbers(Struct, tag="numbers"):
    centre: float
    scale: float
    low: float
    high: float
    has_gaps: bool
    least: float


class Inputs(Struct):
    columns: list[Levels | Numbers]


class Trees(Struct):
    models: list[str] = []


class Member(Struct):
    line: Array
    logarithmic: bool = False
    exact: bool = False
    trees: Trees = field(default_factory=Trees)


class Spread(Struct):
    factor: float
    offset: float
    power: float
    least: float
    trees: Trees = field(default_factory=Trees)


class Support(Struct):
    least: float | None = None
    most: float | None = None
    decimals: int | None = None


class Regression(Struct, tag="regression"):
    label: Numbers
    members: list[Member]
    weights: Array
    offset: float
    spread: Spread
    quantiles: Array
    count: int
    step: float
    support: Support
    extrapolation: Member | None = None


class Classification(Struct, tag="classification"):
    label: Levels
    is_text: bool
    shares: Array
    line: Array
    sharpness: float
    trees: Trees
    blend: Array


class Curve(Struct):
    middle: float
    width: float
    points: Array
    logs: Array


class Noise(Struct):
    errors: list[Curve]
    marginal: Curve
    drifts: bool


class Critic(Struct):
    column_weights: Array
    trees: Trees = field(default_factory=Trees)
    reach: Array | None = None


class Learned(Relation, tag="learned"):
    inputs: Inputs
    models: list[Regression | Classification | None]
    fold_count: int
    seed: int
    noises: tuple[Noise | None, ...] = ()
    critic: Critic | None = None


class Comparison(Struct, kw_only=True):
    weights: Array
    emptiness: float = 0.0


class Spelling(Comparison, tag="spelling"):
    chance: Array


class Distance(Comparison, tag="distance"):
    tolerances: Array
    shift: float = 0.0
    unit: float | None = None


class Agreement(Relation, tag="agreement"):
    comparisons: list[Spelling | Distance]
    lifts: dict[int, float] = {}
