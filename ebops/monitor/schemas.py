"""Which of a schema's tables are watched."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ebops.errors import InputError
from ebops.formats.ledger import Ledger, Sign
from ebops.storage.warehouses.session import Session

_BESIDE_AN_OUTPUT = ("_changes", "_proposals", "_leftover", "_applied")
GONE = "gone"


def tables_to_watch(
    session: Session, schema: str | None, include: Sequence[str], exclude: Sequence[str], known: Iterable[str]
) -> list[str]:
    """A view may be costly to read, so it counts only if `include` has its very name.

    A table that is `known` and no longer there is listed once more, so that its task can say so.
    """
    found, prefix = session.tables(schema), f"{schema}." if schema else ""
    named = {pattern.casefold() for pattern in include}
    names = {
        name
        for name, is_view in found.items()
        if not is_view or not named.isdisjoint({name.casefold(), (prefix + name).casefold()})
    }
    names |= {table.removeprefix(prefix) for table in known if table.startswith(prefix)} - set(found)
    chosen = [name for name in sorted(names) if matches(prefix + name, include or ["*"])]
    chosen = [name for name in chosen if not matches(prefix + name, exclude)]
    if watched := [prefix + name for name in chosen if not _is_own(session, prefix, name)]:
        return watched
    place = f"the schema {schema!r}" if schema else "the connection's schema"
    if found:
        raise InputError(f"Of the {len(found):,} tables and views in {place}, include and exclude leave none to watch.")
    raise InputError(f"There is no table in {place} that this connection may read.")


def watched_before(ledgers: Iterable[Ledger], connection: str, task_id: str) -> list[str]:
    """The tables that were there when this task last looked."""
    return [
        ledger.table.removesuffix(f" ({connection})")
        for ledger in ledgers
        for last in [cell for cell in ledger.cells if cell.reader == task_id][-1:]
        if ledger.connection == connection and Sign(GONE) not in last.signs
    ]


def matches(name: str, patterns: Sequence[str]) -> bool:
    """With its schema or without, and in any letter case."""
    spellings = {name.casefold(), name.casefold().rpartition(".")[2]}
    return any(
        one == pattern or fnmatchcase(one, pattern) for one in spellings for pattern in map(str.casefold, patterns)
    )


def _is_own(session: Session, prefix: str, name: str) -> bool:
    """One of ebops' history tables."""
    if name.casefold() in ("ebops_runs", "ebops_locks"):
        return True
    columns = session.column_types(prefix + name) if name.casefold().endswith(_BESIDE_AN_OUTPUT) else None
    return any({f"{own}run_id", f"{own}format_version"} <= set(columns or ()) for own in ("", "ebops_"))
