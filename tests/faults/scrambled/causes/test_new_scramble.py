"""A cause that is defined here, and nowhere else, repairs its rows and names the finding."""

import numpy as np
import pytest

import ebops
from ebops.faults.cause import Pattern
from ebops.faults.scrambled.causes.base import Placed, ScrambleCause
from ebops.faults.scrambled.study import CAUSES
from tests.support.tables import ranges, scrambled

TRUTH = ranges(300)[["low", "high"]]


class LastRows(ScrambleCause):
    patterns = (Pattern("last_rows", "The last rows are the wrong way round."),)

    def __init__(self, count):
        self.count = count

    def candidates(self, subject, alarm):
        rows = np.arange(len(subject.batch))
        yield Placed(np.array([[1, 0]]), rows[-self.count :], rows, 0.9999, f"the last {self.count} rows")

    def explained(self, chosen):
        return sum(len(one.rows) for one in chosen.placed)

    def words(self, subject, chosen):
        return f"Two columns are exchanged in {chosen.placed[0].place}."


@pytest.fixture
def listed():
    built_in = list(CAUSES)
    yield lambda cause: CAUSES.insert(1, cause)
    CAUSES[:] = built_in


def test_no_other_cause_takes_the_credit_for_its_rows(listed):
    listed(LastRows(4))
    result = ebops.unscramble(given := scrambled(TRUTH, ["high", "low"], slice(296, 300)), swap_columns=list(TRUTH))
    finding = ebops.check(given, swap_columns=list(TRUTH)).findings["scrambled"]
    assert (finding.pattern, finding.message) == ("last_rows", "Two columns are exchanged in the last 4 rows.")
    assert result.table[TRUTH.columns].equals(TRUTH)


@pytest.mark.parametrize(("count", "options"), [(300, {}), (40, {"ordered": ["low", "high"]})])
def test_a_candidate_with_no_rows_to_compare_or_against_a_rule_is_refused(listed, count, options):
    listed(LastRows(count))
    assert ebops.unscramble(TRUTH, swap_columns=list(TRUTH), **options).changes.empty
