"""A task's partition and verdict, in the column "Map Index" of Airflow's lists of task instances.

That is the only text in those lists which a running task can set. Airflow renders it for unmapped tasks too.
"""

from collections.abc import Mapping
from typing import Any

LABEL = "ebops_label"  # in the context, for a `map_index_template` of the user's own
_MOST_LETTERS = 250  # that Airflow's column holds
_MOST_FOR_A_PLACE = 150


def show_label(context: Any, place: str, verdict: str = "") -> None:
    """Airflow renders the template when the task ends, whether or not it fails."""
    place = place if len(place) <= _MOST_FOR_A_PLACE else f"{place[:_MOST_FOR_A_PLACE]}…"
    context[LABEL] = ": ".join(filter(None, [place, verdict]))[:_MOST_LETTERS]
    if context.get("map_index_template") is None:
        context["map_index_template"] = f"{{{{ {LABEL} }}}}"


def show_batch(context: Any, source: str, partition: Mapping[str, Any], summary: Mapping[str, Any] | None) -> None:
    """Such as "2013-04: repaired". With no `summary`, only the partition."""
    from ebops.report.words import verdict_in_brief
    from ebops.storage.warehouses.partition_names import short_name

    show_label(context, short_name(partition) or source, verdict_in_brief(summary) if summary else "")
