"""The metric behind the expectation of one learnt rule."""

import json
from typing import Any

import numpy as np
import pandas as pd
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine, SqlAlchemyExecutionEngine
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider

from ebops.columns.libraries import as_pandas
from ebops.columns.names import require_columns
from ebops.detection.evidence import Evidence, share_interval
from ebops.faults.verdicts import NO_ROWS, plain_verdict, verdict_of
from ebops.formats import envelope
from ebops.options import Options
from ebops.report.rule_words import breaking
from ebops.rulebook.rule import BREAKS, Rule, tally
from ebops.rulebook.search import StoredRule
from ebops.rulebook.table import Table
from ebops_gx.sql_batches import SqlBatch

RULE_METRIC = "table.ebops_rule_verdict"


def as_text(rule: Rule) -> str:
    """Versioned JSON. It stays text in a suite, where GX would give each of its numbers a line."""
    return envelope.encode("rule", rule).decode()


def from_text(text: str) -> Rule:
    rule: Rule = envelope.decode("rule", text.encode(), StoredRule, source="The expectation's rule")
    return rule


class EbopsRuleVerdict(TableMetricProvider):
    """`request` is JSON: the `rule`, the `false_alarm_rate`, and perhaps an `id_column` and a `sample_size`."""

    metric_name = RULE_METRIC
    value_keys = ("request",)

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(
        cls, execution_engine: Any, metric_domain_kwargs: Any, metric_value_kwargs: Any, **_: Any
    ) -> dict[str, Any]:
        frame = execution_engine.get_compute_domain(metric_domain_kwargs, MetricDomainTypes.TABLE)[0]
        request, frame = json.loads(metric_value_kwargs["request"]), as_pandas(frame, "table")
        return _verdict(frame, len(frame), from_text(request["rule"]), Options.of(**request["options"]))

    @metric_value(engine=SqlAlchemyExecutionEngine)
    def _sql(
        cls, execution_engine: Any, metric_domain_kwargs: Any, metric_value_kwargs: Any, **_: Any
    ) -> dict[str, Any]:
        source = execution_engine.get_compute_domain(metric_domain_kwargs, MetricDomainTypes.TABLE)[0]
        request, batch = json.loads(metric_value_kwargs["request"]), SqlBatch(execution_engine, source)
        rule, options, total = from_text(request["rule"]), Options.of(**request["options"]), batch.count()
        require_columns(batch.header, names := [*options.id_column, *rule.columns], "table")
        return _verdict(batch.rows(options, total, request["sample_size"], names), total, rule, options)


def _verdict(frame: pd.DataFrame, total: int, rule: Rule, options: Options) -> dict[str, Any]:
    require_columns(frame, [*options.id_column, *rule.columns], "table")
    ids = frame.set_index(list(options.id_column)).index if options.id_column else frame.index
    if not len(frame):
        return {"verdict": plain_verdict("untested", NO_ROWS), "total": 0, "examined": 0, "rows": ids}
    with np.errstate(over="ignore", invalid="ignore"):
        trial = rule.tried(Table.sample(frame, rule.columns, options.seed))
        marks = rule.marks(Table.whole(frame, rule.columns))
    (tested, exceptions), is_broken = tally(marks), trial.evidence > -np.log(options.false_alarm_rate)
    counts = breaking({"kind": rule.kind, "rows": tested, "exceptions": exceptions})
    message = f"{counts}, which is {'more than' if is_broken else 'within what'} the rule allows. {trial.remark}"
    rows, interval = np.flatnonzero(marks == BREAKS), share_interval(exceptions, len(frame))
    seen = Evidence(bool(is_broken), exceptions / len(frame), *interval, rows, message.strip(), None, rule.columns)
    return {"verdict": verdict_of(seen), "total": total, "examined": len(frame), "rows": ids[rows]}
