"""The rules of version 5. Never edit these structs."""

from typing import Literal

from msgspec import Struct

from ebops.formats.version_1 import Array


class Rule(Struct, kw_only=True, tag_field="kind"):
    columns: tuple[str, ...]
    rows: int
    exceptions: int
    strength: float
    chances: tuple[float, ...]
    worst: float
    cases: int


class Arithmetic(Rule, kw_only=True, tag="arithmetic"):
    is_product: bool
    constant: float
    factors: tuple[float, ...]
    margins: tuple[float, ...]
    is_time: bool


class Echo(Rule, kw_only=True, tag="echo"):
    is_whole: bool


class Key(Rule, kw_only=True, tag="key"):
    is_whole_row: bool
    total: int
    has_repeats: bool


class Lookup(Rule, kw_only=True, tag="lookup"):
    is_mutual: bool
    is_settled: bool
    fan_in: float
    given: Array
    values: Array


class Order(Rule, kw_only=True, tag="order"):
    is_time: bool
    usual_gap: float


class Series(Rule, kw_only=True, tag="series"):
    law: Literal["rises", "near", "near_in_proportion", "steps"]
    bound: float
    longest_gap: float
    is_time: bool
    entities: Array
    times: Array
    values: Array


class Fullness(Rule, kw_only=True, tag="fullness"):
    when_filled: bool
    key: float | None
    value: str
    empty_share: float


class Form(Rule, kw_only=True, tag="form"):
    law: Literal["classes", "pattern", "scale", "times"]
    words: tuple[str, ...]
    example: str
    keys: Array
    low: float
    high: float
    decimals: int
    scales: Array
    worst_unit: float
    commonest_share: float
    commonest_rows: float


class Dependence(Rule, kw_only=True, tag="dependence"):
    bins: tuple[int, int]
    closeness: float
    least_closeness: float
    most_closeness: float
    part_rows: int
    edges: tuple[Array, ...]
    cells: Array
    counts: Array


AnyRule = Arithmetic | Echo | Key | Lookup | Order | Series | Fullness | Form | Dependence
