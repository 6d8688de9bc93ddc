"""The options of a run, under the names that the API, the operators and the expectations share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypedDict

import msgspec
from msgspec import Meta

from ebops.errors import InputError, suggestion

Columns = Sequence[str]
Goal = Literal["check", "link", "fill", "unscramble", "repair"]
Method = Literal["auto", "paper"]
NoiseModel = Literal["gaussian", "poisson", "geometric"]

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")

_Share = Annotated[float, Meta(ge=0, le=1)]
_Rate = Annotated[float, Meta(gt=0, lt=1)]


class SharedOptions(TypedDict, total=False):
    """The keywords that all five functions take, and use wherever they apply."""

    id_column: str | Columns | None
    label_id_column: str | Columns | None
    group_by: Columns
    carry_columns: Columns
    context_columns: Columns
    order_by: str | None
    error_columns: Columns
    exposure_column: str | None
    noise_covariance: Any
    poisson_scale: float
    poisson_background: float
    max_error_rate: float
    method: Method
    seed: int


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """Every option, checked and JSON-ready. Build it with `Options.of`."""

    feature_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    swap_columns: tuple[str, ...] = ()
    id_column: tuple[str, ...] = ()
    label_id_column: tuple[str, ...] = ()
    group_by: tuple[str, ...] = ()
    carry_columns: tuple[str, ...] = ()
    context_columns: tuple[str, ...] = ()
    order_by: str | None = None
    error_columns: tuple[str, ...] = ()
    exposure_column: str | None = None
    noise_covariance: tuple[tuple[float, ...], ...] | None = None
    model: NoiseModel = "gaussian"
    poisson_scale: Annotated[float, Meta(gt=0)] = 1.0
    poisson_background: Annotated[float, Meta(ge=0)] = 0.0
    overlap: _Share | None = None
    gamma: _Share | Literal["paper"] | None = None
    level: _Rate = 0.9
    permutations: tuple[tuple[str, ...], ...] | None = None
    ordered: tuple[str, ...] = ()
    false_alarm_rate: _Rate = 0.001
    max_unlabeled: _Share = 0.0
    max_error_rate: _Share = 0.01
    method: Method = "auto"
    seed: Annotated[int, Meta(ge=0)] = 0

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Accept options as users write them: `None` for the default, a lone name for a list, arrays for tuples."""
        types = {field.name: field.type for field in msgspec.structs.fields(cls)}
        values = {}
        for name, value in given.items():
            if name not in types:
                raise InputError(f"There is no option {name!r}.{suggestion(name, types)}")
            if value is None:
                continue
            plain = _plain(value)
            if isinstance(plain, str) and types[name] == tuple[str, ...]:
                plain = [plain]
            if isinstance(plain, int | float) and name == "noise_covariance":
                plain = [[plain]]
            try:
                values[name] = msgspec.convert(plain, types[name])
            except msgspec.ValidationError as error:
                raise InputError(f"{name}={value!r} can't be used: {error}.") from None
        return cls(**values)

    @property
    def columns(self) -> list[str]:
        """The columns that are read, with those that order and identify the rows first."""
        lists = (self.id_column, self.group_by, self.feature_columns, self.label_columns, self.swap_columns)
        names = [
            self.order_by,
            *(name for names in lists for name in names),
            *self.context_columns,
            *self.error_columns,
        ]
        return [name for name in dict.fromkeys([*names, self.exposure_column]) if name is not None]

    def but(self, **changed: Any) -> Self:
        return msgspec.structs.replace(self, **changed)

    def __post_init__(self) -> None:
        for name in ("feature_columns", "label_columns", "swap_columns", "group_by", "carry_columns", "ordered"):
            for column, count in Counter(getattr(self, name)).items():
                if count > 1:
                    raise InputError(f"{name} names {column!r} twice.")
        if bool(self.feature_columns) != bool(self.label_columns):
            raise InputError("Give feature_columns and label_columns together.")
        if len(self.swap_columns) == 1:
            raise InputError("swap_columns needs at least two columns.")
        if self.error_columns and len(self.error_columns) != len(self.feature_columns):
            raise InputError("error_columns needs one column for each of feature_columns.")
        fixed = {*self.id_column, *self.group_by, *self.context_columns, self.order_by}
        for column in (*self.swap_columns, *self.carry_columns):
            if column in fixed:
                raise InputError(f"{column!r} identifies, groups or describes the rows, so its values can't be moved.")


def is_file(name: str) -> bool:
    """Whether a source or an output is a file, and not a table."""
    return name.lower().endswith(SUFFIXES)


def _plain(value: Any) -> Any:
    """Arrays, indexes and numpy scalars as built-in types, without importing numpy."""
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | set):
        return [_plain(item) for item in value]
    return value
