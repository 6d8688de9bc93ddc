"""Publishing, retries, patches, outside edits and undoing, in random order, against a model of the tables.

Ids repeat from day to day. Partitions overlap, and some are ranges on `low`, which the repair itself changes.
"""

import random
from dataclasses import dataclass, field

import pandas as pd
import pytest

from tests.support.repairs import apply, publish_swaps, quick_on, rows_of, undo

DAYS, IDS, STEPS = (1, 2, 3), range(8), 40
PARTITIONS = [
    *({"day": day} for day in DAYS),
    *({"day": 2, "low": {"start": start, "end": end}} for start, end in ((0, 50), (50, 100), (30, 70))),
    {"day": [1, 2], "id": {"start": 100}},
    {"day": {"start": 1, "end": 4}, "id": {"start": 100}},
]


def inside(partition, row, low):
    values = {"day": row[0], "id": row[1], "low": low}
    return all(
        wanted["start"] <= values[name] < wanted.get("end", 1000)
        if isinstance(wanted, dict)
        else values[name] in (wanted if isinstance(wanted, list) else [wanted])
        for name, wanted in partition.items()
    )


@dataclass
class Run:
    partition: dict
    logs: list = field(default_factory=list)  # for each revision, the (low, high) that each swapped row had
    applied: list = field(default_factory=list)  # (revision, row), in the order of writing


class Model:
    """A row is (day, id). The output also has the `low` by which each of its rows is partitioned."""

    def __init__(self, source):
        self.source, self.output, self.runs = source, [], {}

    def publish(self, run_id, partition):
        run = self.runs.setdefault(run_id, Run(partition))
        batch = {row: pair for row, pair in self.source.items() if inside(partition, row, pair[0])}
        self.output = [line for line in self.output if not inside(partition, line[0], line[2])]
        self.output += [(row, tuple(sorted(pair)), pair[0]) for row, pair in batch.items()]
        kept = max((revision + 1 for revision, _ in run.applied), default=0)
        run.logs[kept:] = [{row: pair for row, pair in batch.items() if pair[0] > pair[1]}]

    def apply(self, run_id):
        run, skipped = self.runs[run_id], 0
        revision = max((number for number, log in enumerate(run.logs) if log), default=0)
        for row, pair in run.logs[revision].items():
            if (revision, row) not in run.applied:
                if self._swap(row, pair):
                    run.applied.append((revision, row))
                else:
                    skipped += 1
        return skipped

    def undo(self, run_id):
        run = self.runs[run_id]
        for revision, row in run.applied[::-1]:
            pair = run.logs[revision][row]
            if self._swap(row, pair[::-1]) or self.source[row] == pair:
                run.applied.remove((revision, row))
        return len(run.applied)

    def _swap(self, row, pair):
        if self.source[row] != pair:
            return False
        self.source[row] = pair[::-1]
        self.output = [(*line[:2], pair[1]) if (line[0], line[2]) == (row, pair[0]) else line for line in self.output]
        return True


@quick_on("sqlite", "mariadb")
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_the_tables_equal_the_model_after_every_step(database, seed):
    rng = random.Random(seed)
    # The same ids hold the same values on every day, so a write that strays into another day would find its cells.
    pairs = {row: tuple(rng.sample(range(100), 2)) for row in IDS}
    source = {(day, row): pair for day in DAYS for row, pair in pairs.items()}
    source |= {(day, 100 * day + row): tuple(rng.sample(range(100), 2)) for day in DAYS for row in range(3)}
    lines = [(*row, *pair) for row, pair in source.items()]
    database.load("readings", pd.DataFrame(lines, columns=["day", "id", "low", "high"]))
    model, done = Model(source), set()
    for step in range(STEPS):
        action = rng.choice(["publish", "publish", "retry", "apply", "apply", "edit", "undo"]) if step else "publish"
        run_id = f"run {step}" if action == "publish" else rng.choice(sorted(model.runs))
        if action in ("publish", "retry"):
            # The first is a range on `low`, so that the output follows that column from the start.
            partition = rng.choice(PARTITIONS if step else PARTITIONS[3:5])
            partition = model.runs[run_id].partition if action == "retry" else partition
            publish_swaps(run_id, partition)
            model.publish(run_id, partition)
        elif action == "apply":
            assert apply(run_id).counts("applied")["skipped_groups"] == model.apply(run_id)
        elif action == "undo":
            run_id = max(model.runs, key=lambda name: (bool(model.runs[name].applied), rng.random()))
            assert undo(run_id).counts("undone")["skipped_groups"] == model.undo(run_id)
        else:
            for row in rng.sample(sorted(source), 4):
                source[row] = (source[row][0], rng.randrange(100))
                database.run(f"UPDATE readings SET high = {source[row][1]} WHERE day = {row[0]} AND id = {row[1]}")
        done.add(action)
        assert rows_of("readings", "day", "id", "low", "high") == sorted((*row, *pair) for row, pair in source.items())
        assert rows_of("repaired", "day", "id", "low", "high") == sorted((*row, *pair) for row, pair, _ in model.output)
    assert len(done) == 5
