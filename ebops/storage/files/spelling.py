"""Numbers and times as people write them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ebops.errors import InputError
from ebops.numerics.arrays import Bools

# Among numbers or times these mark an empty cell. Among words they may be words: NA is Namibia's code.
USUAL_MARKERS = ("na", "n/a", "#n/a", "nan", "null", "none")

_SEPARATORS = {point: f"[{other} '\u2019\u00a0\u202f]" for point, other in (".,", ",.")}
_NUMBER = {
    point: rf"[+-]?((([1-9]\d{{0,2}}({separator}\d{{3}})+)|\d+)(\{point}\d*)?|\{point}\d+)([eE][+-]?\d+)?"
    for point, separator in _SEPARATORS.items()
}
_INTEGER = r"0|-?[1-9]\d{0,17}"
_CODE = r"0\d+|\+\d+"  # such as 007 and +44, whose first character a number would lose
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ZONE = r"(Z|[+-]\d\d(:?\d\d)?)"
_ISO = rf"{_ISO_DAY}([T ]\d\d:\d\d(:\d\d(\.\d{{1,9}})?)? ?{_ZONE}?)?"
# Other dates, money, percentages, and numbers with the other decimal mark. None of them is a word.
_LOOKALIKE = (
    r"(\d{1,2}[./ -](\d{1,2}|[A-Za-z]{3,9})[./ -]\d{4}|\d{1,2}[/-](\d{1,2}|[A-Za-z]{3})[/-]\d\d"
    r"|\d{4}[./-]\d{1,2}[./-]\d{1,2}|[A-Za-z]{3,9} \d{1,2}, \d{4})([ T].*)?"
    r"|[-+(]?[$€£¥] ?-?\d[\d.,' ]*\)?|-?\d[\d.,' ]*\x{a0}?[$€£¥%]|\(\d[\d.,' ]*\)|\d[\d.,]*-"
    rf"|{_NUMBER['.']}|{_NUMBER[',']}"
)
_EXACT_DIGITS = 15  # a float holds any decimal of this many
_LEAST_READABLE_SHARE = 0.9  # for a column to be one of numbers or times, with stray cells
_CELLS_PROBED = 20_000


@dataclass(frozen=True, eq=False)
class Parsed:
    values: pa.Array  # numbers, times or booleans if all are, and else text with its numbers spelled plainly
    is_plain: bool  # the type says all that the spelling did
    stray: int | None  # the position of a cell that keeps a column of numbers or times from being read as one


@dataclass(frozen=True)
class Spelling:
    decimal: str | None = None  # found from the values when None
    missing: Sequence[str] = ()
    date_format: str | None = None

    def decimal_mark(self, columns: Mapping[str, pa.Array], delimiter: str, *, ask: bool) -> str | None:
        """The mark under which more of the values are numbers. If that leaves it open and it matters, `ask`."""
        counts, doubt = np.zeros(2), None
        for name, cells in columns.items():
            texts = _tidy(cells[:_CELLS_PROBED].drop_null().unique())
            texts = texts.filter(_matches(texts, ".*[.,].*"))
            point, comma = (_matches(texts, _NUMBER[mark]) for mark in ".,")
            counts += point.sum(), comma.sum()
            for text in texts.filter(point & comma & ((delimiter == ";") | _matches(texts, ".*,.*")))[:1].to_pylist():
                doubt = f"Column {name!r} holds {text!r}, which may be a decimal or thousands. Give --decimal."
        if counts[0] != counts[1]:
            return ".,"[counts.argmax()]
        if doubt and ask:
            raise InputError(doubt)
        return "." if counts[0] else None

    def parse(self, cells: pa.Array, *, named: bool) -> Parsed:
        """A column's text as values.

        The numbers of a `named` column are floats, so that any of them can move to any other such column. Those of
        another stay text if two spellings give one number, as the versions 1.1 and 1.10 do.
        """
        coded = cells.fill_null("").dictionary_encode()
        texts, codes, tidy = coded.dictionary, coded.indices.to_numpy(), _tidy(coded.dictionary)
        plain, numbers = self._numbers(tidy)
        sentinels = np.concatenate([self._numbers(self._markers, mark)[1] for mark in ".,"])
        lower = pc.utf8_lower(tidy)
        blank = _is_in(lower, ["", *pc.utf8_lower(self._markers).to_pylist()]) | np.isin(numbers, sentinels)
        empty = blank | _is_in(lower, USUAL_MARKERS)
        is_number, times = ~np.isnan(numbers) & ~empty, self._times(_without(tidy, empty))
        is_time = times.is_valid().to_numpy(zero_copy_only=False)
        if empty.all() and named:
            values = pa.nulls(len(texts), pa.float64())
        elif empty.all():
            values = _without(texts, blank)
        elif (is_time | empty).all():
            values = times
        elif (_is_in(lower, ["true", "false"]) | empty).all():
            values = pc.equal(_without(lower, empty), "true")
        elif (is_number | empty).all():
            values = _as_numbers(_without(plain, empty), np.where(empty, np.nan, numbers), named=named)
        else:
            readable = max(is_number, is_time, key=np.sum)
            # Classes may be whole numbers with a word among them, such as "5+". They are not fractions.
            least = 0.5 if (numbers[is_number] % 1 > 0).any() else _LEAST_READABLE_SHARE
            stray = _stray(codes, readable, _matches(tidy, _LOOKALIKE) & ~empty, empty, least)
            if stray is None:
                return Parsed(_without(texts, blank).take(codes), True, None)
            return Parsed(_without(pc.if_else(is_number, plain, texts), empty).take(codes), False, stray)
        grouped = is_number & _matches(tidy, f".*{_SEPARATORS[self.decimal or '.']}.*")
        return Parsed(values.take(codes), not grouped.any(), None)

    @property
    def _markers(self) -> pa.Array:
        return _tidy(pa.array(self.missing, pa.string()))

    def _numbers(self, texts: pa.Array, mark: str | None = None) -> tuple[pa.Array, np.ndarray]:
        """With a decimal point and no separators, and as floats. Null and NaN where a text is no number."""
        mark = mark or self.decimal or "."
        plain = _without(texts, ~_matches(texts, _NUMBER[mark]))
        plain = pc.replace_substring(pc.replace_substring_regex(plain, _SEPARATORS[mark], ""), mark, ".")
        return plain, pc.utf8_ltrim(plain, "+").cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _times(self, texts: pa.Array) -> pa.Array:
        """Null where a text is no time. They are dates if none has a time of day, and in UTC if any has a zone."""
        is_iso = _matches(texts, _ISO)
        if not is_iso.any() and not self.date_format:
            return pa.nulls(len(texts), pa.date32())
        times = pd.to_datetime(_without(texts, ~is_iso).to_pandas(), format="ISO8601", errors="coerce", utc=True)
        has_clock = (is_iso & ~_matches(texts, _ISO_DAY)).any()
        has_zone = (is_iso & _matches(texts, rf".*:\d\d(\.\d+)? ?{_ZONE}")).any()
        if self.date_format:
            try:
                formatted = pd.to_datetime(texts.to_pandas(), format=self.date_format, errors="coerce", utc=True)
            except (ValueError, re.error) as error:
                raise InputError(f"--date-format {self.date_format!r} can't be used: {error}.") from None
            if formatted.notna().any():
                times = formatted.fillna(times) if is_iso.any() else formatted
                has_clock |= (formatted.dropna() != formatted.dropna().dt.normalize()).any()
                has_zone |= "%z" in self.date_format
        moments = pa.array(times if has_zone else times.dt.tz_localize(None))
        return moments if has_clock or has_zone else moments.cast(pa.date32())


def parse_keys(cells: pa.Array, *, integers: bool) -> Parsed:
    """Ids and group keys keep their spelling. Only plain `integers` become numbers, so that 9 comes before 10."""
    keys = _without(cells, _matches(cells, r"\s*"))
    whole = integers and len(keys) > keys.null_count and _matches(keys.drop_null(), _INTEGER).all()
    return Parsed(keys.cast(pa.int64()) if whole else keys, True, None)


def _as_numbers(plain: pa.Array, numbers: np.ndarray, *, named: bool) -> pa.Array:
    """The distinct numbers of a column in a type that loses none of their digits, which may be text."""
    texts, floats = plain.drop_null(), numbers[~np.isnan(numbers)]
    if _matches(texts, _CODE).any() or not np.isfinite(floats).all():
        return plain
    if _matches(texts, _INTEGER).all() and (not named or np.abs(floats).max() >= 2**53):
        return plain.cast(pa.int64())
    respelled = pc.not_equal(texts, pa.array(floats).cast(pa.string()))
    long = texts.filter(pc.and_(respelled, pc.greater(pc.utf8_length(texts), _EXACT_DIGITS)))
    if all(map(_is_a_float, long.to_pylist())) and (named or len(np.unique(floats)) == len(floats)):
        return pa.array(numbers, from_pandas=True)
    return plain


def _is_a_float(text: str) -> bool:
    """Whether the nearest float gives these digits back."""
    number, nearest = Decimal(text), float(text)
    return number in (Decimal(repr(nearest)), Decimal(f"{nearest:.{len(number.as_tuple().digits) - 1}e}"))


def _stray(codes: np.ndarray, readable: Bools, lookalike: Bools, empty: Bools, least: float) -> int | None:
    """The first unreadable cell, if a `least` share of the cells or of the distinct values are readable or look so."""
    near = readable | lookalike
    share = max(near.sum() / (~empty).sum(), near[codes].sum() / (~empty)[codes].sum())
    return int((~readable & ~empty)[codes].argmax()) if share >= least else None


def _tidy(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.utf8_trim_whitespace(texts), "\u2212", "-")


def _matches(texts: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False).to_numpy(zero_copy_only=False)


def _is_in(texts: pa.Array, known: Sequence[str]) -> Bools:
    return pc.is_in(texts, pa.array(known, pa.string())).to_numpy(zero_copy_only=False)


def _without(values: pa.Array, unwanted: Bools) -> pa.Array:
    return pc.if_else(unwanted, None, values)
