"""The metric behind the expectations: one test's verdict on a pandas or SQL batch."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine, SqlAlchemyExecutionEngine
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider
from upath import UPath

from ebops.batch.batch import Batch
from ebops.batch.input_tables import MOST_ROWS
from ebops.columns.kinds import describe, encode
from ebops.columns.names import require_columns
from ebops.errors import InputError
from ebops.faults import registry
from ebops.faults.unlabeled.fault import Unlabeled, unlabeled_evidence
from ebops.faults.verdicts import NO_ROWS, plain_verdict, verdict_of
from ebops.options import Options
from ebops.pipeline.gate import examine
from ebops.storage.files.tables import Reading, read_file
from ebops_gx.single_rules import from_text, rule_verdict
from ebops_gx.sql_batches import SqlBatch

METRIC = "table.ebops_verdict"
ANY_FAULT = "any"
_NOTES = ("tied_columns", "warnings")  # of a test, which go into the result's details
_GRAVITY = {"found": 0, "untested": 1, "passed": 2}


class EbopsVerdict(TableMetricProvider):
    """`request` is JSON: the `fault` or a `rule`, the `options`, and perhaps a `reference_path` and a `sample_size`."""

    metric_name = METRIC
    value_keys = ("request",)

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(
        cls, execution_engine: Any, metric_domain_kwargs: Any, metric_value_kwargs: Any, **_: Any
    ) -> dict[str, Any]:
        frame = execution_engine.get_compute_domain(metric_domain_kwargs, MetricDomainTypes.TABLE)[0]
        if "rule" in (request := json.loads(metric_value_kwargs["request"])):
            return rule_verdict(frame, len(frame), from_text(request["rule"]), Options.of(**request["options"]))
        return _verdict(frame, len(frame), request)

    @metric_value(engine=SqlAlchemyExecutionEngine)
    def _sql(
        cls, execution_engine: Any, metric_domain_kwargs: Any, metric_value_kwargs: Any, **_: Any
    ) -> dict[str, Any]:
        request = json.loads(metric_value_kwargs["request"])
        source = execution_engine.get_compute_domain(metric_domain_kwargs, MetricDomainTypes.TABLE)[0]
        batch, options = SqlBatch(execution_engine, source), Options.of(**request["options"])
        require_columns(batch.header, options.columns, "table")
        size, total = request["sample_size"], batch.count()
        if "rule" in request:
            rule = from_text(request["rule"])
            require_columns(batch.header, rule.columns, "table")
            rows = batch.rows(options, total, size, [*options.columns, *rule.columns])
            return rule_verdict(rows, total, rule, options)
        if request["fault"] != Unlabeled.name:
            # With no ids, the order in which the database returns the rows is taken for theirs.
            unordered = ["table"] if options.id_column else []
            return _verdict(batch.rows(options, total, size), total, request, unordered)
        if total > (size or MOST_ROWS):
            return _unlabeled(*batch.unlabeled(options, size or MOST_ROWS), total, options)
        return _verdict(batch.labels(options), total, request)


def _verdict(
    frame: pd.DataFrame, total: int, request: dict[str, Any], unordered: Collection[str] = ()
) -> dict[str, Any]:
    fault, options, reference = request["fault"], Options.of(**request["options"]), None
    if fault == Unlabeled.name:
        require_columns(frame, options.columns, "table")
        empty = pd.isna(encode([describe(name, frame) for name in options.label_columns], frame)).any(axis=1)
        return _unlabeled(frame[empty], int(empty.sum()), total, options)
    if request["reference_path"]:
        reference = read_file(UPath(request["reference_path"]), options, Reading()).frame
    frame = frame if frame.index.is_unique else frame.reset_index(drop=True)
    batch = Batch.of("check", options, frame, reference=reference, unordered=unordered)
    batch = replace(batch, is_sample=len(frame) < total)
    examination = examine(batch, registry.FAULTS if fault == ANY_FAULT else [registry.named(fault)])
    checked = examination.checked
    if not checked.verdicts:
        wanted = " or ".join(registry.named(fault).options)
        raise InputError(f"These options call for no test of {fault} rows." + f" Give {wanted}." * bool(wanted))
    # The gravest verdict speaks for all, with the words of every one that is as grave.
    verdicts = sorted(checked.verdicts.values(), key=lambda seen: (_GRAVITY[seen["status"]], -(seen["share"] or 0)))
    message = " ".join(seen["message"] for seen in verdicts if seen["status"] == verdicts[0]["status"])
    message += f" Only a sample of {len(frame):,} of the {total:,} rows was examined." * batch.is_sample
    rows = batch.ids[np.unique(np.concatenate([np.empty(0, np.intp), *checked.suspects.values()]))]
    notes = {key: one.notes[key] for one in examination.examined.values() for key in _NOTES if key in one.notes}
    verdict = {**verdicts[0], **notes, "message": message}
    return {"verdict": verdict, "total": total, "examined": len(frame), "rows": rows}


def _unlabeled(rows: pd.DataFrame, count: int, total: int, options: Options) -> dict[str, Any]:
    ids = rows.set_index(list(options.id_column)).index if options.id_column else rows.index
    verdict = (
        verdict_of(unlabeled_evidence(count, total, options.max_unlabeled))
        if total
        else plain_verdict("untested", NO_ROWS)
    )
    return {"verdict": verdict, "total": total, "examined": total, "rows": ids}
