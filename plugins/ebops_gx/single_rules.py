"""One learnt rule as an expectation holds it, and its verdict on a batch."""

from typing import Any

import numpy as np
import pandas as pd

from ebops.columns.libraries import as_pandas
from ebops.columns.names import require_columns
from ebops.detection.evidence import Evidence, share_interval
from ebops.faults.verdicts import NO_ROWS, plain_verdict, verdict_of
from ebops.formats import envelope
from ebops.options import Options
from ebops.report.rule_words import breaking
from ebops.rulebook.rule import BREAKS, Rule, tally
from ebops.rulebook.search import StoredRule
from ebops.rulebook.table import Table


def as_text(rule: Rule) -> str:
    """Versioned JSON. It stays text in a suite, where GX would give each of its numbers a line."""
    return envelope.encode("rule", rule).decode()


def from_text(text: str) -> Rule:
    rule: Rule = envelope.decode("rule", text.encode(), StoredRule, source="The expectation's rule")
    return rule


def rule_verdict(frame: pd.DataFrame, total: int, rule: Rule, options: Options) -> dict[str, Any]:
    require_columns(frame := as_pandas(frame, "table"), [*options.id_column, *rule.columns], "table")
    ids = frame.set_index(list(options.id_column)).index if options.id_column else frame.index
    if not len(frame):
        return {"verdict": plain_verdict("untested", NO_ROWS), "total": 0, "examined": 0, "rows": ids}
    with np.errstate(over="ignore", invalid="ignore"):
        trial = rule.tried(Table.sample(frame, rule.columns, options.seed))
        marks = rule.marks(Table.whole(frame, rule.columns))
    (tested, exceptions), is_broken = tally(marks), trial.evidence > -np.log(options.false_alarm_rate)
    counts = breaking({"kind": rule.kind, "rows": tested, "exceptions": exceptions})
    message = f"{counts}, which is {'more than' if is_broken else 'within what'} the rule allows."
    message += " The numbers look to be in another unit." * bool(is_broken and trial.power)
    rows, interval = np.flatnonzero(marks == BREAKS), share_interval(exceptions, len(frame))
    seen = Evidence(bool(is_broken), exceptions / len(frame), *interval, rows, message, None, rule.columns)
    return {"verdict": verdict_of(seen), "total": total, "examined": len(frame), "rows": ids[rows]}
