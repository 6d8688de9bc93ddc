"""With no column names: columns are nominated on a sample, and then tested on the whole as if they had been named."""

import logging
from collections.abc import Sequence

from ebops.batch.batch import Batch
from ebops.detection.alarms import Budget
from ebops.detection.evidence import Evidence, Untestable
from ebops.discovery.swapped import find_swapped
from ebops.faults.base import Examined
from ebops.faults.scrambled.evidence import scramble_evidence
from ebops.faults.scrambled.study import judge_swaps
from ebops.faults.search import FEWEST_ROWS, TOO_SMALL, Discovery, evidence_of, scanned_columns

_LOG = logging.getLogger(__name__)
_LOOSE = 0.25  # of the rows. Fewer that break a rule may be the trace of a swap


def scan_swaps(batch: Batch, alarm: Budget, known: Sequence[Discovery]) -> Examined:
    """`known` are the faults of other kinds that have been found."""
    names = scanned_columns(batch)
    if len(batch) < FEWEST_ROWS or len(names) < 2:
        raise Untestable(TOO_SMALL)
    _LOG.info("Looking for values in each other's columns")
    blocks, found = [set(seen.evidence.columns) for seen in known if seen.moves or seen.evidence.share > _LOOSE], []
    for options in find_swapped(batch.rulebook, names, alarm.rate, batch.rng()):
        columns = set(options["swap_columns"])
        # Columns that are out of step with each other break their usual order without any swap.
        if any(block & columns and columns - block for block in blocks):
            continue
        # A finding takes both the nomination and this test, so they don't add up.
        judged = judge_swaps(batch.narrowed(**options), alarm, book=batch.rulebook)
        if isinstance(seen := scramble_evidence(judged), Evidence) and seen.found:
            found.append(Discovery(seen, options, learnt=judged.study))
    found.sort(key=lambda seen: -seen.evidence.share)
    passed = "No two columns look swapped, and no fields look slid along a row."
    return Examined(evidence_of(batch, found, passed), discoveries=found)
