"""Signs of life during long work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


@contextmanager
def progress(first: str) -> Iterator[None]:
    """On a terminal, a line with the time so far and the latest of the stages' own log messages."""
    logger, level, console = logging.getLogger("ebops"), logging.getLogger("ebops").level, Console(stderr=True)
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as line:
        task = line.add_task(first, total=None)

        class Latest(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                line.update(task, description=record.getMessage())

        logger.addHandler(handler := Latest())
        logger.setLevel(logging.INFO)
        try:
            yield
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)
