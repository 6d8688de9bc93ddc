"""Learnt rules that are broken in a way that is no other fault."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ebops.batch.batch import Batch
from ebops.detection.alarms import Budget
from ebops.detection.evidence import Evidence, Untestable
from ebops.drawing.painter import Painter, Picture, Style
from ebops.faults.base import Examined, Fault, Words
from ebops.faults.broken_rules import evidence_from, unexplained
from ebops.faults.inconsistent.pictures import rule_pictures
from ebops.faults.scrambled.fault import Scrambled
from ebops.faults.search import FEWEST_ROWS, TOO_SMALL
from ebops.faults.shuffled.fault import Shuffled
from ebops.faults.verdicts import Checked
from ebops.options import Options
from ebops.wording import counted

_MOST_FINDINGS = 20


class Inconsistent(Fault):
    name = "inconsistent"
    words = Words(
        "Rules that no longer hold",
        "inconsistent rows",
        reason="The table has rules of its own, and these rows break them far more often than sound rows do.",
        advice=(
            "Look at the step that makes the columns at fault. If the change is meant, or the rule was a coincidence, "
            "put the rule's name in ignore_rules."
        ),
        remains="Some of the table's rules are broken.",
    )
    style = Style("mixed", suspected="breaks a rule")
    place_in_report = 3
    is_rechecked = True

    def applies(self, options: Options) -> bool:
        return options.names_no_columns

    def needs(self, options: Options) -> Sequence[str]:
        return Shuffled.name, Scrambled.name

    def test(self, batch: Batch, alarm: Budget, earlier: Mapping[str, Examined]) -> Examined:
        book, known = batch.rulebook, [seen for other in earlier.values() for seen in other.discoveries]
        if not book.standard and (len(batch) < FEWEST_ROWS or len(book.names) < 2):
            return Examined(Untestable(TOO_SMALL), notes={"tied_columns": []})
        found = [evidence_from(batch, breach) for breach in unexplained(batch, alarm, known)][:_MOST_FINDINGS]
        at_fault = {name for seen in (*found, *(one.evidence for one in known)) for name in seen.columns}
        tied = ([name for name in group if name not in at_fault] for group in book.tied_columns)
        notes = {
            "tied_columns": [group for group in tied if len(group) > 1],
            "warnings": book.volume.warnings if book.volume else [],
        }
        suspicion = np.zeros(len(batch))
        if not found:
            return Examined(
                Evidence(False, 0.0, 0.0, 1.0, np.empty(0, np.intp), _passed(batch, bool(known))), notes=notes
            )
        first, *others = sorted(found, key=lambda seen: -seen.share)
        suspicion[np.concatenate([seen.rows for seen in found])] = 1
        return Examined(replace(first, others=tuple(others), suspicion=suspicion), notes=notes)

    def pictures(self, painter: Painter) -> Iterable[Picture]:
        return rule_pictures(painter, Checked.of(painter.run).verdicts[self.name])


def _passed(batch: Batch, has_other_faults: bool) -> str:
    book = batch.rulebook
    if has_other_faults:
        return "No rule is broken, beyond what the other faults account for."
    if book.standard and not len(book.table):
        return "The reference has every row of the batch already."
    if book.standard:
        return f"The batch keeps the {counted(len(book.standard), 'rule')} that held {book.where}."
    return "No rule of the table's own is broken in a way that shows a cause."
