"""A shift in plain words."""

from ebops.faults.shuffled.lineups import Lineup
from ebops.numerics.arrays import Ints
from ebops.orders.alignment import Stretch, steps_of
from ebops.wording import listed

_NAMED_PLACES = 5
_NEARBY, _VAGUE_BOUNDARY = 10, 4  # rows beside a boundary, and how many of them in doubt make its place vague


def shift_words(lineup: Lineup, stretch: Stretch, normal: int) -> str:
    """Such as "From id 1,204 on, balance and grade belong one row further down: a row was dropped there"."""
    columns, steps, segment = lineup.moved_columns, steps_of(stretch), stretch.segment
    offsets = [offset - normal for *_, offset in steps]
    margin = max(2, abs(offsets[0]))
    from_start, to_end = stretch.start - segment.start <= margin, segment.stop - stretch.stop <= margin
    first, last = (_boundary_name(lineup, stretch, place) for place in (stretch.start, stretch.stop - 1))
    if from_start:
        where = "Throughout" if to_end else f"Up to {last}"
    else:
        where = f"From {first} {'on' if to_end else f'to {last}'}"
    subject = f"{where}{lineup.batch.within(lineup.group_at(stretch.start))}, {listed(columns)}"
    verb = "belongs" if len(columns) == 1 else "belong"
    if not stretch.is_sharp:
        return f"{subject} {verb} about {_distance(max(steps, key=lambda step: step[1] - step[0])[2] - normal)}"
    if len(steps) == 1:
        event = f": {_rows(offsets[0], 'a')} {_event(offsets[0])} there" if not from_start else ""
        return f"{subject} {verb} {_distance(offsets[0])}{event}"
    changes = [(now - before, step[0]) for before, now, step in zip([0, *offsets], offsets, steps, strict=False)]
    events = []
    for sign in (-1, 1):
        if alike := [(change, place) for change, place in changes if change * sign > 0]:
            total, places = (
                sum(change for change, _ in alike),
                [_boundary_name(lineup, stretch, place) for _, place in alike],
            )
            events.append(f"{_rows(total, 'a')} {_event(total)}, at {listed(places, _NAMED_PLACES)}")
    return f"{subject} {'is' if len(columns) == 1 else 'are'} out of step: {'; '.join(events)}"


def places_of(lineup: Lineup, places: Ints) -> str:
    """Such as "near id 12 and id 40". The search can't tell a row from one with the same values."""
    first = _row_name(lineup, places[0])
    if len(places) > _NAMED_PLACES:
        return f"the first near {first}"
    return f"near {listed([_row_name(lineup, place) for place in places])}"


def _boundary_name(lineup: Lineup, stretch: Stretch, place: int) -> str:
    """A row at which the offset changes, with "about" if that may be several rows away."""
    inside = place - stretch.start
    unplaced = (~stretch.is_placed[max(inside - _NEARBY, 0) : inside + _NEARBY]).sum()
    return "about " * bool(unplaced >= _VAGUE_BOUNDARY) + _row_name(lineup, place)


def _row_name(lineup: Lineup, place: int) -> str:
    return lineup.batch.row_name(lineup.rows[place])


def _rows(offset: int, one: str) -> str:
    return f"{one} row" if abs(offset) == 1 else f"{abs(offset):,} rows"


def _distance(offset: int) -> str:
    return f"{_rows(offset, 'one')} further {'down' if offset < 0 else 'up'}"


def _event(offset: int) -> str:
    return f"{'was' if abs(offset) == 1 else 'were'} {'dropped' if offset < 0 else 'inserted'}"
