"""The metric behind the expectations: one test's verdict on a pandas or SQL batch."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine, SqlAlchemyExecutionEngine
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider
from upath import UPath

from ebops.columns.kinds import describe, encode
from ebops.columns.names import marker_of, require_columns
from ebops.options import Options
from ebops.stages.batch import Batch
from ebops.stages.check import FAULTS, NO_ROWS, examine, plain_verdict, verdict_of
from ebops.stages.unlabeled import unlabeled_evidence
from ebops.storage.files.tables import Reading, read_file

METRIC = "table.ebops_verdict"
ANY_FAULT = "any"
_BLOCK = 1000
_GRAVITY = {"found": 0, "untested": 1, "passed": 2}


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
        named = [*options.columns, *markers]
        is_all = _reads_all(request["fault"], options)
        query: Any = sa.select(*map(sa.column, present.columns if is_all else named)).select_from(source)
        # An order by the labels alone would pass for a fault, so with nothing else to go by it is the table's own.
        has_order = options.id_column or options.order_by or options.feature_columns or request["fault"] == "scrambled"
        order, total = options.columns if has_order else [], count()
        if request["fault"] != "unlabeled":
            return _verdict(fetch(_sample(query, order, -(-total // request["sample_size"]))), total, request)
        # Counting is cheap and exact, where a sample would miss a few empty labels among millions.
        empty = sa.or_(
            *(sa.column(name).is_(None) for name in options.label_columns),
            *(sa.column(name) == sa.true() for name in markers),
        )
        return _unlabeled(
            fetch(_sample(query.where(empty), order, 1).limit(request["sample_size"])), count(empty), total, options
        )


def _reads_all(fault: str, options: Options) -> bool:
    """Whether the columns that weren't named are evidence too."""
    if fault == "shuffled":
        return not options.feature_columns
    return fault == ANY_FAULT or (fault != "unlabeled" and options.context_columns is None)


def _sample(query: sa.Select[Any], names: list[str], step: int) -> sa.Select[Any]:
    """Every `step`-th block of rows, in the order of the columns `names`. Blocks keep neighbours together."""
    order: list[Any] = [sa.column(name) for name in names]
    if step <= 1:
        return query.order_by(*order)
    numbered = query.add_columns(sa.func.row_number().over(order_by=order or None).label("ebops_place")).subquery()
    place = numbered.c.ebops_place
    return sa.select(*list(numbered.c)[:-1]).where((place - 1) % (step * _BLOCK) < _BLOCK).order_by(place)


def _verdict(frame: pd.DataFrame, total: int, request: dict[str, Any]) -> dict[str, Any]:
    fault, options, reference = request["fault"], Options.of(**request["options"]), None
    if fault == "unlabeled":
        require_columns(frame, options.columns, "table")
        empty = pd.isna(encode([describe(name, frame) for name in options.label_columns], frame)).any(axis=1)
        return _unlabeled(frame[empty], int(empty.sum()), total, options)
    if request["reference_path"]:
        reference = read_file(UPath(request["reference_path"]), options, Reading()).frame
    frame = frame if frame.index.is_unique else frame.reset_index(drop=True)
    batch = replace(Batch.of("check", options, frame, reference=reference), is_sample=len(frame) < total)
    examination = examine(batch, FAULTS if fault == ANY_FAULT else [fault])
    # The gravest verdict speaks for all, with the words of every one that is as grave.
    verdicts = sorted(examination.verdicts.values(), key=lambda seen: (_GRAVITY[seen["status"]], -(seen["share"] or 0)))
    message = " ".join(seen["message"] for seen in verdicts if seen["status"] == verdicts[0]["status"])
    rows = batch.ids[np.unique(np.concatenate([np.empty(0, np.intp), *examination.positions.values()]))]
    return {"verdict": verdicts[0] | {"message": message}, "total": total, "examined": len(frame), "rows": rows}


def _unlabeled(rows: pd.DataFrame, count: int, total: int, options: Options) -> dict[str, Any]:
    ids = rows.set_index(list(options.id_column)).index if options.id_column else rows.index
    verdict = (
        verdict_of(unlabeled_evidence(count, total, options.max_unlabeled))
        if total
        else plain_verdict("untested", NO_ROWS)
    )
    return {"verdict": verdict, "total": total, "examined": total, "rows": ids}
