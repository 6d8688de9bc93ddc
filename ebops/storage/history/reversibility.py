"""Refuse a patch that an undo could not take back exactly."""

import pandas as pd

from ebops.errors import InputError
from ebops.storage.history.snapshots import Snapshot, Target
from ebops.storage.warehouses.constraints import Constraint
from ebops.storage.warehouses.dependencies import tables_behind

_CELL = ["row_id", "column_name"]
_SIDE_EFFECTS = {
    "cascade": "the foreign key {} would rewrite that table's rows",
    "trigger": "{} would act on the update",
    "stamp": "the column {} would take the time of the update",
}
_INSTEAD = "or load the repaired rows from the output table yourself"


def require_reversible(target: Target, done: pd.DataFrame, cells: pd.DataFrame) -> None:
    """As far as the catalogue shows, so it only reads. `done` is the journal so far, and `cells` are to be written."""
    session, names = target.session, set(cells["column_name"])
    if session.view_definition(target.table) is not None:
        # A view may rename columns, so every column of its tables counts as written.
        for table in sorted(tables_behind(session, [target.table])):
            for found in session.constraints(table) if session.column_types(table) else ():
                if found.kind in _SIDE_EFFECTS:
                    raise _refusal(target, _SIDE_EFFECTS[found.kind].format(found.name), f"Patch {table!r} itself")
        return
    for found in session.constraints(target.table):
        if found.columns and not found.columns & names:
            continue
        if found.kind in ("cascade", "trigger"):
            raise _refusal(target, _SIDE_EFFECTS[found.kind].format(found.name), "Take it off while you patch")
        if found.kind == "unique" and _keys_change_rows(target, found, done, cells):
            cause = f"values of the unique key {found.name} would pass from row to row, which works in one order only"
            raise _refusal(target, cause, "Take the key off while you patch, make it deferrable")


def rehearse_undo(target: Target, patched: Snapshot, output: str, done: pd.DataFrame, written: pd.DataFrame) -> None:
    """Write the old values back, and then the new ones again.

    A constraint that was added without a look at the existing rows, as with NOT VALID, may refuse what they held.
    """
    if target.session.validates_old_rows:
        return
    patched.set(written.drop_duplicates(_CELL, keep="first"), "old_value")
    try:
        with target.session.plain_errors():
            restored = patched.write(output, done)
    except InputError as error:
        cause = f"the old values would not be taken back. {error}"
        raise _refusal(target, cause, "Take that constraint off while you patch") from None
    restored.set(written.drop_duplicates(_CELL, keep="last"), "new_value")
    restored.write(output, pd.concat([done, written]))


def _keys_change_rows(target: Target, key: Constraint, done: pd.DataFrame, cells: pd.DataFrame) -> bool:
    """Whether a row would hold a key that another held before the run's first patch."""
    if not key.columns:
        return False
    names, writes = sorted(key.columns), pd.concat([done.sort_values("step", kind="stable"), cells])
    snapshot = Snapshot(target, names, done)
    writes = writes[writes["column_name"].isin(names) & snapshot.has_rows_of(writes)]
    grid = pd.MultiIndex.from_product([writes["row_id"].unique(), names], names=_CELL)

    def keys(value: str, keep: str) -> pd.DataFrame:
        snapshot.set(writes.drop_duplicates(_CELL, keep=keep), value)
        # Many collations ignore case and trailing spaces.
        return snapshot.texts(grid.to_frame(index=False)).str.casefold().str.rstrip().set_axis(grid).unstack()

    before, after = keys("old_value", "first"), keys("new_value", "last")
    changed = (before != after).any(axis=1)
    # A key with a NULL in it collides with none.
    return len(before[changed].dropna().merge(after[changed].dropna())) > 0


def _refusal(target: Target, cause: str, way_out: str) -> InputError:
    return InputError(
        f"A patch of {target.table!r} could not be undone exactly: {cause.rstrip('.')}. Nothing was written. "
        f"{way_out}, {_INSTEAD}."
    )
