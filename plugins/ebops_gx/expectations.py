"""The three expectations."""

import json
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.expectation_configuration import parse_result_format
from great_expectations.render import LegacyRendererType, RenderedStringTemplateContent
from great_expectations.render.renderer.renderer import renderer
from great_expectations.validator.metric_configuration import MetricConfiguration

from ebops.options import Options
from ebops_gx.metrics import METRIC

_OPTION_NAMES = frozenset(Options.__struct_fields__)


class _EbopsExpectation(BatchExpectation):
    """`mostly` is the share of rows that must be free of the fault. A batch that can't be tested fails."""

    mostly: float = pydantic.Field(1.0, ge=0, le=1)
    id_column: str | list[str] | None = None
    sample_size: int = pydantic.Field(200_000, ge=2000)

    fault: ClassVar[str]
    sentence: ClassVar[str]  # with a $name for each list of columns

    def get_validation_dependencies(self, execution_engine: Any = None, runtime_configuration: Any = None) -> Any:
        dependencies = super().get_validation_dependencies(execution_engine, runtime_configuration)
        options = {name: getattr(self, name) for name in self.__fields__ if name in _OPTION_NAMES}
        # Options come in pairs of features and labels, but labels can be counted alone.
        options.setdefault("feature_columns", options.get("label_columns"))
        reference = getattr(self, "reference_path", None)
        request = {
            "fault": self.fault,
            "options": options,
            "reference_path": reference,
            "sample_size": self.sample_size,
        }
        metric = MetricConfiguration(
            METRIC, self._get_domain_kwargs(), {"request": json.dumps(request, sort_keys=True)}
        )
        dependencies.set_metric_configuration(METRIC, metric)
        return dependencies

    def _validate(
        self, metrics: Any, runtime_configuration: Any = None, execution_engine: Any = None
    ) -> dict[str, Any]:
        seen, wanted = metrics[METRIC], parse_result_format(self._get_result_format(runtime_configuration))
        verdict, level = seen["verdict"], wanted["result_format"]
        tolerated = verdict["status"] == "found" and self.mostly < 1 and verdict["share"] <= 1 - self.mostly + 1e-12
        result = {"observed_value": verdict["message"], "element_count": seen["total"]}
        result["details"] = {**verdict, "rows_examined": seen["examined"]}
        if verdict["share"] is not None:
            result |= {
                "unexpected_count": round(verdict["share"] * seen["total"]),
                "unexpected_percent": 100 * verdict["share"],
            }
        if level in ("SUMMARY", "COMPLETE"):
            result["partial_unexpected_index_list"] = seen["rows"][: wanted["partial_unexpected_count"]].tolist()
        if level == "COMPLETE":
            result["unexpected_index_list"] = seen["rows"].tolist()
        return {"success": verdict["status"] == "passed" or tolerated, "result": result}

    @classmethod
    @renderer(renderer_type=LegacyRendererType.PRESCRIPTIVE)
    def _prescriptive_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None, **_: Any
    ) -> list[Any]:
        kwargs = (configuration or result.expectation_config).kwargs
        params = {name: ", ".join(value) for name, value in kwargs.items() if f"${name}" in cls.sentence}
        ending = (
            f", in at least {kwargs['mostly']:.4%} of the rows.".replace("00%", "%")
            if kwargs.get("mostly", 1) < 1
            else "."
        )
        template = {
            "template": cls.sentence + ending,
            "params": params,
            "styling": (runtime_configuration or {}).get("styling"),
        }
        return [RenderedStringTemplateContent(content_block_type="string_template", string_template=template)]


class _FittedExpectation(_EbopsExpectation):
    reference_path: str | None = None
    group_by: list[str] | None = None
    false_alarm_rate: float = pydantic.Field(0.001, gt=0, lt=1)
    seed: int = 0


class ExpectTableRowsToBeLabeled(_EbopsExpectation):
    """Expect every row to have all its labels. A pseudo-label counts as none."""

    label_columns: list[str]
    max_unlabeled: float = pydantic.Field(0.0, ge=0, le=1)

    fault = "unlabeled"
    sentence = "Rows must have a value in $label_columns"
    success_keys = ("label_columns", "max_unlabeled", "mostly")


class ExpectTableRowsToBeAligned(_FittedExpectation):
    """Expect each row's labels to be its own, as far as its features can tell."""

    feature_columns: list[str]
    label_columns: list[str]
    order_by: str | None = None
    model: str = "gaussian"
    noise_covariance: Any = None
    error_columns: list[str] | None = None
    exposure_column: str | None = None
    poisson_scale: float = 1.0
    poisson_background: float = 0.0

    fault = "shuffled"
    sentence = "$label_columns must sit on the same rows as their own $feature_columns"
    success_keys = ("feature_columns", "label_columns", "mostly")


class ExpectMulticolumnValuesToBeUnscrambled(_FittedExpectation):
    """Expect no row to have its values in each other's columns."""

    swap_columns: list[str]
    permutations: list[list[str]] | None = None
    ordered: list[str] | None = None
    context_columns: list[str] | None = None

    fault = "scrambled"
    sentence = "Values of $swap_columns must not sit in each other's columns"
    success_keys = ("swap_columns", "mostly")


EXPECTATIONS = (ExpectTableRowsToBeLabeled, ExpectTableRowsToBeAligned, ExpectMulticolumnValuesToBeUnscrambled)
