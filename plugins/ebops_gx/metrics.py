"""The metric behind the expectations: one test's verdict on a pandas or SQL batch."""

import json
from dataclasses import replace
from typing import Any

import pandas as pd
import sqlalchemy as sa
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine, SqlAlchemyExecutionEngine
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider
from upath import UPath

from ebops.columns.names import marker_of, require_columns
from ebops.columns.numbers import read_numbers
from ebops.options import Options
from ebops.stages.batch import Batch
from ebops.stages.check import NO_ROWS, examine, plain_verdict, verdict_of
from ebops.stages.faults import unlabeled_evidence
from ebops.storage.files.tables import Reading, read_file

METRIC = "table.ebops_verdict"
_BLOCK = 1000


class EbopsVerdict(TableMetricProvider):
    """`request` is JSON: the `fault`, the `options`, and perhaps a `reference_path` and a `sample_size`."""

    metric_name = METRIC
    value_keys = ("request",)

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(
        cls, execution_engine: Any, metric_domain_kwargs: Any, metric_value_kwargs: Any, **_: Any
    ) -> dict[str, Any]:
        frame = execution_engine.get_compute_domain(metric_domain_kwargs, MetricDomainTypes.TABLE)[0]
        return _verdict(frame, len(frame), json.loads(metric_value_kwargs["request"]))

    @metric_value(engine=SqlAlchemyExecutionEngine)
    def _sql(
        cls, execution_engine: Any, metric_domain_kwargs: Any, metric_value_kwargs: Any, **_: Any
    ) -> dict[str, Any]:
        request = json.loads(metric_value_kwargs["request"])
        source = execution_engine.get_compute_domain(metric_domain_kwargs, MetricDomainTypes.TABLE)[0]
        source = source.subquery() if isinstance(source, sa.Select | sa.TextualSelect) else source

        def fetch(query: sa.Select[Any]) -> pd.DataFrame:
            with execution_engine.get_connection() as connection:
                result = connection.execute(query)
                return pd.DataFrame(result.fetchall(), columns=list(result.keys()), dtype=object).infer_objects()

        def count(*conditions: Any) -> int:
            return int(fetch(sa.select(sa.func.count()).select_from(source).where(*conditions)).iloc[0, 0])

        options, present = Options.of(**request["options"]), fetch(sa.select(sa.text("*")).select_from(source).limit(0))
        require_columns(present, options.columns, "table")
        markers = [name for name in map(marker_of, options.label_columns) if name in present]
        query: Any = sa.select(*map(sa.column, [*options.columns, *markers])).select_from(source)
        total = count()
        if request["fault"] != "unlabeled":
            return _verdict(fetch(_sample(query, -(-total // request["sample_size"]))), total, request)
        # Counting is cheap and exact, where a sample would miss a few empty labels among millions.
        empty = sa.or_(
            *(sa.column(name).is_(None) for name in options.label_columns),
            *(sa.column(name) == sa.true() for name in markers),
        )
        return _unlabeled(
            fetch(_sample(query.where(empty), 1).limit(request["sample_size"])), count(empty), total, options
        )


def _sample(query: sa.Select[Any], step: int) -> sa.Select[Any]:
    """Every `step`-th block of rows, in the order of the selected columns. Blocks keep neighbours together."""
    order = list(query.selected_columns)
    if step <= 1:
        return query.order_by(*order)
    numbered = query.add_columns(sa.func.row_number().over(order_by=order).label("ebops_place")).subquery()
    place = numbered.c.ebops_place
    return sa.select(*list(numbered.c)[:-1]).where((place - 1) % (step * _BLOCK) < _BLOCK).order_by(place)


def _verdict(frame: pd.DataFrame, total: int, request: dict[str, Any]) -> dict[str, Any]:
    fault, options, reference = request["fault"], Options.of(**request["options"]), None
    if fault == "unlabeled":
        require_columns(frame, options.columns, "table")
        empty = pd.isna(read_numbers(frame, options.label_columns, frame.index)).any(axis=1)
        return _unlabeled(frame[empty], int(empty.sum()), total, options)
    if request["reference_path"]:
        reference = read_file(UPath(request["reference_path"]), options, Reading()).frame
    frame = frame if frame.index.is_unique else frame.reset_index(drop=True)
    examination = examine(
        replace(Batch.of("check", options, frame, reference=reference), is_sample=len(frame) < total), [fault]
    )
    rows = examination.findings[fault].rows if examination.findings else frame.index[:0]
    return {"verdict": examination.verdicts[fault], "total": total, "examined": len(frame), "rows": rows}


def _unlabeled(rows: pd.DataFrame, count: int, total: int, options: Options) -> dict[str, Any]:
    ids = rows.set_index(list(options.id_column)).index if options.id_column else rows.index
    verdict = (
        verdict_of(unlabeled_evidence(count, total, options.max_unlabeled))
        if total
        else plain_verdict("untested", NO_ROWS)
    )
    return {"verdict": verdict, "total": total, "examined": total, "rows": ids}
