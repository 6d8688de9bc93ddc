"""SQLite, MySQL, and any other database that SQLAlchemy has a dialect for."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from ebops.storage.warehouses.alchemy import AlchemySession
from ebops.storage.warehouses.mysql import MySQLSession
from ebops.storage.warehouses.session import LASTING_STATES, Session, lasting_errors
from ebops.storage.warehouses.sqlite import SQLiteSession

_SESSIONS: dict[str, type[AlchemySession]] = {"sqlite": SQLiteSession, "mysql": MySQLSession, "mariadb": MySQLSession}
_LASTING = (sa.exc.ProgrammingError, sa.exc.DataError, sa.exc.IntegrityError, sa.exc.NotSupportedError)
# MySQL's drivers class these as operational: rights, unknown names, and values that don't fit.
_MYSQL_CODES = (1044, 1049, 1052, 1054, 1060, 1142, 1143, 1265, 1267, 1290, 1292, 1305, 1366, 3819, 4025)


class GenericWarehouse:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        try:
            with self._engine.connect() as connection, lasting_errors(_lasting):
                yield _SESSIONS.get(connection.dialect.name, AlchemySession)(connection)
                connection.commit()
        finally:
            self._engine.dispose()


def _lasting(error: Exception) -> BaseException | None:
    """The driver's own error, which leaves out the statement and its values."""
    if not isinstance(error, sa.exc.DBAPIError) or (cause := error.orig) is None:
        return None
    lasting = (
        isinstance(error, _LASTING)
        or str(getattr(cause, "sqlstate", "")).startswith(LASTING_STATES)
        or getattr(cause, "sqlite_errorcode", None) in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_READONLY)
        or next(iter(cause.args), None) in _MYSQL_CODES
    )
    return cause if lasting else None
