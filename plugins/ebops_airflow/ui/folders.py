"""Read folders of ledgers, so that one that is broken or slow hides no other."""

import hashlib
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

from ebops.errors import StorageError
from ebops.monitor.ledgers import Ledgers
from ebops_airflow.ui.tables import Table

_PATIENCE_SECONDS = 20
_MOST_THREADS = 16
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Folder:
    dag_id: str
    ledgers: Ledgers

    @property
    def id(self) -> str:
        """A DAG may have several folders. A request names one by this, never by its path."""
        return hashlib.sha256(str(self.ledgers.folder).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Problem:
    dag_id: str
    words: str


def read_tables(folders: Sequence[Folder], patience: float = _PATIENCE_SECONDS) -> tuple[list[Table], list[Problem]]:
    pool = ThreadPoolExecutor(_MOST_THREADS)
    readings = [pool.submit(_read, folder) for folder in folders]
    done = wait(readings, patience).done
    pool.shutdown(wait=False, cancel_futures=True)
    tables, problems = list[Table](), list[Problem]()
    for folder, reading in zip(folders, readings, strict=True):
        late = f"{folder.ledgers.folder} gave no answer in {patience:g} seconds."
        found, errors = reading.result() if reading in done else ([], [late])
        tables += found
        problems += [Problem(folder.dag_id, error) for error in errors]
    return tables, problems


def read_table(folder: Folder, name: str) -> Table | None:
    try:
        table = Table.of(folder.dag_id, folder.id, folder.ledgers.read(name))
    except StorageError:
        raise
    except Exception as error:
        raise StorageError(failure(f"The ledger of {name} can't be read", error)) from error
    return table if table.ledger.cells or table.ledger.layout else None


def failure(what: str, error: Exception) -> str:
    """Each store has errors of its own, whose words may hold a connection's secrets. So those go only to the log."""
    _log.error("%s", what, exc_info=error)
    return f"{what} ({type(error).__name__}). The API server's log has the details."


def _read(folder: Folder) -> tuple[list[Table], list[str]]:
    place, folder_id, tables = folder.ledgers.folder, folder.id, []
    try:
        ledgers, errors = folder.ledgers.read_all()
    except Exception as error:
        return [], [failure(f"{place} can't be read", error)]
    if not ledgers and not errors:
        return [], [f"{place} has no ledger. No check has ended yet, or the API server can't reach artifact_path."]
    for ledger in ledgers:
        try:
            tables.append(Table.of(folder.dag_id, folder_id, ledger))
        except Exception as error:
            errors.append(failure(f"The ledger of {ledger.table} can't be read", error))
    return tables, errors
