"""The reference of a table that has no time column: its own earlier states."""

from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from ebops.formats.ledger import Ledger
from ebops.monitor.kept_samples import KeptSamples
from ebops.monitor.parts import Part
from ebops.monitor.past import is_norm, is_trusted
from ebops.monitor.sampling import Sample, Sampler
from ebops.monitor.standings import Standing, fresh_start, in_force, standings
from ebops.rulebook.copies import shared_rows
from ebops.storage.frames import to_frame

_SAME_STATE = 0.5  # of the rows


def earlier_states(ledger: Ledger, start: datetime, kept: KeptSamples, runs: int) -> list[Part]:
    """The last good state. A table that is filled anew each time has several that share few rows, and all serve."""
    restart, parts = fresh_start(ledger, start), list[Part]()
    since = restart.start if restart else None
    known = [one for one in standings(ledger) if not one.cell.partition and one.cell.start < start]
    for one in reversed([one for one in known if since is None or one.cell.start >= since]):
        if not _may_serve(one) or (sample := kept.read(one.cell.start, {})) is None:
            continue
        if len(parts) == runs or (parts and _share_most_rows(parts[-1].sample.rows, sample.rows)):
            break
        is_vouched_for = one.status == "accepted" or is_trusted(one, restart)
        parts.append(Part(one.cell.label, one.cell.start, {}, sample, is_trusted=is_vouched_for))
    return parts


def states_before_decisions(ledger: Ledger) -> list[datetime]:
    """Those that would be the reference again if a decision were taken back. No warehouse can give them twice."""
    good = [cell.start for cell in ledger.cells if not cell.partition and cell.rows and not cell.signs]
    decided = (decision.start or decision.made.when for decision in in_force(ledger))
    return [last for moment in decided for last in [start for start in good if start < moment][-1:]]


def appended_rows(sampler: Sampler, key: tuple[str, ...], last: Part) -> Sample | None:
    """Those past the `last` state's highest serial key. A sample of the whole table has few of them."""
    rows = last.sample.rows
    if len(key) != 1 or key[0] not in rows.column_names or not pa.types.is_integer(rows[key[0]].type):
        return None
    if (highest := pc.max(rows[key[0]]).as_py()) is None:
        return None
    appended = sampler.read(sampler.source.within({key[0]: {"start": highest + 1}}))
    return appended if appended.total else None


def _may_serve(standing: Standing) -> bool:
    """The rows of a state that was accepted stay in the table, so it is the norm from then on."""
    is_undecided = standing.status == "untested" and not standing.decision
    return is_norm(standing) or standing.status == "accepted" or is_undecided


def _share_most_rows(later: pa.Table, earlier: pa.Table) -> bool:
    names = [name for name in later.column_names if name in earlier.column_names]
    return len(shared_rows(to_frame(later), to_frame(earlier), names)) >= _SAME_STATE * len(earlier)
