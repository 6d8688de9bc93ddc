"""Statements, built from quoted names and bound values only, and the columns that they name."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ebops.errors import InputError, suggestion

# Quoted text and comments are matched too, so that what looks like a placeholder inside them is passed over.
_PLACEHOLDER = re.compile(
    r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/|::|(?<!\w):(?P<named>\w+)|%\((?P<formatted>\w+)\)s""", re.DOTALL
)


@dataclass(frozen=True)
class Bound:
    """A value that the database never takes for SQL."""

    value: Any


Sql = list[str | Bound]


class Columns(dict[str, str]):
    """Each column's SQL type, which is empty where the database doesn't tell, by the name that ebops knows it by.

    `quoted` is how a statement writes each. It may be another spelling, or another column that stands in for it.
    """

    def __init__(self, types: Mapping[str, str], quoted: Mapping[str, str]) -> None:
        super().__init__(types)
        self.quoted = quoted

    def only(self, names: Iterable[str]) -> "Columns":
        return Columns({name: self[name] for name in names}, self.quoted)

    def listed(self, names: Iterable[str]) -> str:
        return ", ".join(self.quoted[name] for name in names)

    def require(self, names: Iterable[str], place: str) -> None:
        for name in names:
            if name not in self:
                raise InputError(f"There is no column {name!r} in {place}.{suggestion(name, self)}")


def render(sql: Sql, placeholder: Callable[[int], str]) -> tuple[str, list[Any]]:
    """The statement's text with a placeholder for each value, numbered from 1, and the values."""
    texts, values = [], []
    for part in sql:
        if isinstance(part, Bound):
            values.append(part.value)
        texts.append(placeholder(len(values)) if isinstance(part, Bound) else part)
    return "".join(texts), values


def inlined(sql: Sql, literal: Callable[[Any], str]) -> str:
    """The statement's text with each value written as a literal."""
    return "".join(literal(part.value) if isinstance(part, Bound) else part for part in sql)


def listed(parts: Iterable[Sql], separator: str = ", ") -> Sql:
    sql: Sql = []
    for part in parts:
        sql += [separator if sql else "", *part]
    return sql


def all_of(conditions: Iterable[Sql]) -> Sql:
    return listed((["(", *condition, ")"] for condition in conditions), " AND ") or ["1 = 1"]


def any_of(conditions: Iterable[Sql]) -> Sql:
    return listed((["(", *condition, ")"] for condition in conditions), " OR ") or ["1 = 0"]


def counts_of(conditions: Iterable[Sql]) -> Sql:
    """What to select for the number of rows that meet each."""
    return listed(["COUNT(CASE WHEN ", *one, f" THEN 1 END) AS count_{place}"] for place, one in enumerate(conditions))


def with_parameters(query: str, parameters: Mapping[str, Any]) -> Sql:
    """A user's query with each `:name` or `%(name)s` bound. A list becomes `(a, b, c)`, for use after IN."""
    if not isinstance(parameters, Mapping):
        raise InputError(f"parameters must map the query's :names to values, not be {parameters!r}.")
    sql: Sql = []
    done, unused = 0, set(parameters)
    for found in _PLACEHOLDER.finditer(query):
        if (name := found["named"] or found["formatted"]) in parameters:
            sql += [query[done : found.start()], *_bound(parameters[name])]
            done = found.end()
            unused.discard(name)
    if unused:
        raise InputError(f"The parameter {min(unused)!r} is not in the query. Write :{min(unused)}, with no quotes.")
    return [*sql, query[done:]]


def _bound(value: Any) -> Sql:
    if isinstance(value, list | tuple):
        return ["(", *listed([Bound(item)] for item in value or [None]), ")"]
    return [Bound(value)]
