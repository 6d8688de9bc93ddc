"""The rules that show a fault which another test has found."""

from collections.abc import Sequence

import numpy as np

from ebops.columns.cells import take
from ebops.numerics.arrays import Ints
from ebops.rulebook.book import Rulebook
from ebops.rulebook.kinds.key import Key
from ebops.rulebook.rule import Rule, surprise, tally
from ebops.rulebook.search import KINDS, learn
from ebops.rulebook.table import Table
from ebops.rulebook.tendency import Tendency

_MOST_LEARNT_FROM = 4000
_LEAST_SURPRISE = 5.0


def rules_that_show(book: Rulebook, columns: Sequence[str], rows: Ints, moves: tuple[Ints, Ints] | None) -> list[Rule]:
    """Those about the `columns` that the suspect `rows` break far more often than sound ones, the most broken first.

    With no standard, they are learnt from the other rows, and from those that get their cells back by the `moves`.
    """
    rules = book.standard or _learnt(book, columns, rows, moves)
    suspects, scores = Table.sample(book.frame, book.names, book.seed, book.ids, rows), {}
    for rule in rules:
        if not isinstance(rule, Key) and set(columns) & set(rule.columns):
            with np.errstate(over="ignore", invalid="ignore"):
                count, exceptions = tally(rule.marks(suspects))
            usual = (rule.exceptions + 1) / (rule.rows + 2)
            if exceptions > 2 * usual * count and (score := surprise(exceptions, count, usual)) > _LEAST_SURPRISE:
                scores[rule] = isinstance(rule, Tendency), -score
    return sorted(scores, key=lambda rule: scores[rule])


def _learnt(book: Rulebook, columns: Sequence[str], rows: Ints, moves: tuple[Ints, Ints] | None) -> list[Rule]:
    source = np.arange(len(book.frame))
    source[rows] = -1
    if moves:
        source[moves[0]] = moves[1]
    sound = np.flatnonzero(source >= 0)
    sound = sound[:: len(sound) // _MOST_LEARNT_FROM + 1]
    frame = book.frame.take(sound).reset_index(drop=True)
    for name in set(columns) & set(frame.columns):
        frame[name] = take(book.frame[name], source[sound])
    table = Table.sample(frame, book.names, book.seed, book.ids)
    rules = learn(table, book.ignored, [kind for kind in KINDS if kind is not Key])
    return [rule.remembering(table) for rule in rules if set(columns) & set(rule.columns) and rule.is_listed]
