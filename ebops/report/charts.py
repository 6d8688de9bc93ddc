"""The geometry of a chart. The template draws it as SVG, and escapes its words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ebops.numerics.arrays import Floats

LEFT, RIGHT, TOP, BOTTOM = 58, 328, 10, 210
_MOST_DOTS = 700

Colour = Literal["plain", "good", "bad", "new"]


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    colour: Colour
    x: Floats
    y: Floats
    mark: Literal["dots", "line", "bars"] = "dots"


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    start: float  # where `low` is drawn
    end: float

    @classmethod
    def around(cls, title: str, columns: Sequence[Floats], start: float, end: float) -> "Axis":
        """A few wild values would squash the rest, so they are drawn on the edge."""
        ends = [
            np.quantile(values, [0.002, 0.998] if len(values) > 500 else [0, 1]) for values in columns if len(values)
        ]
        low, high = (np.min(ends), np.max(ends)) if ends else (0, 1)
        margin = 0.04 * (high - low) or 0.05 * abs(low) or 1
        return cls(title, low - margin, high + margin, start, end)

    def place(self, values: Floats | float) -> Floats:
        return np.round(np.interp(values, [self.low, self.high], [self.start, self.end]), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / 6
        step = next(size for size in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if size >= rough)
        values = np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1) * step
        return [(float(self.place(value)), f"{value + 0.0:.6g}") for value in values]


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    paths: list[tuple[Series, str]]
    rules: list[tuple[float, str]] = field(default_factory=list)  # upright lines and their words


def chart(
    title: str, x_title: str, y_title: str, series: Sequence[Series], rule: tuple[float, str] | None = None
) -> Chart:
    shown = []
    for one in series:
        rows = np.flatnonzero(np.isfinite(one.x) & np.isfinite(one.y))
        rows = rows[:: -(-len(rows) // _MOST_DOTS) or 1]
        shown += [Series(one.name, one.colour, one.x[rows], one.y[rows], one.mark)] if len(rows) else []
    x = Axis.around(x_title, [one.x for one in shown], LEFT, RIGHT)
    y = Axis.around(y_title, [np.append(one.y, 0) if one.mark == "bars" else one.y for one in shown], BOTTOM, TOP)
    return Chart(
        title, x, y, [(one, _path(one, x, y)) for one in shown], [(float(x.place(rule[0])), rule[1])] if rule else []
    )


def _path(series: Series, x: Axis, y: Axis) -> str:
    points = list(zip(x.place(series.x).tolist(), y.place(series.y).tolist(), strict=True))
    if series.mark == "line":
        return "M" + "L".join(f"{across} {down}" for across, down in points) + "h0"
    ending = "h0" if series.mark == "dots" else f"V{y.place(0)}"
    return "".join(f"M{across} {down}{ending}" for across, down in points)
