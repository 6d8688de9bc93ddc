"""The expectations."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import msgspec
from great_expectations.compatibility import pydantic
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.expectation_configuration import parse_result_format
from great_expectations.render import LegacyRendererType, RenderedStringTemplateContent
from great_expectations.render.renderer.renderer import renderer
from great_expectations.validator.metric_configuration import MetricConfiguration

from ebops.options import Options
from ebops.rulebook.rule import Rule
from ebops_gx.fields import option_fields
from ebops_gx.metrics import ANY_FAULT, METRIC
from ebops_gx.single_rules import as_text, from_text

RULE_NAME = "ebops_rule"  # the key of an expectation's `meta` that names the rule behind it
_OPTION_NAMES = frozenset(Options.__struct_fields__)
_AnyOptions: Any = option_fields()
_LabelOptions: Any = option_fields("label_columns")
_SwapOptions: Any = option_fields("swap_columns")


class EbopsExpectation(BatchExpectation):
    """`mostly` is the share of rows that must be free of the fault. A batch that can't be tested fails."""

    mostly: float = pydantic.Field(1.0, ge=0, le=1)
    sample_size: int | None = pydantic.Field(None, ge=2000)

    fault: ClassVar[str]
    sentence: ClassVar[str]  # with a $name for each list of columns

    @pydantic.root_validator(skip_on_failure=True)
    def _with_checked_options(cls, values: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in values.items() if name in _OPTION_NAMES and value is not None}
        checked = json.loads(msgspec.json.encode(Options.of(**given)))
        return values | {name: checked[name] for name in given if name != "id_column"}

    @property
    def tested_fault(self) -> str:
        return self.fault

    def _subject(self) -> dict[str, Any]:
        """What the metric is to test, and against what."""
        return {"fault": self.tested_fault, "reference_path": getattr(self, "reference_path", None)}

    @classmethod
    def _words(cls, kwargs: Mapping[str, Any]) -> dict[str, str]:
        """For each $name of the `sentence`. GX escapes these, and not the sentence."""
        named = {name: value for name, value in kwargs.items() if value and f"${name}" in cls.sentence}
        return {"feature_columns": "other columns"} | {
            name: value if isinstance(value, str) else ", ".join(value) for name, value in named.items()
        }

    def get_validation_dependencies(self, execution_engine: Any = None, runtime_configuration: Any = None) -> Any:
        dependencies = super().get_validation_dependencies(execution_engine, runtime_configuration)
        options = {name: getattr(self, name) for name in self.__fields__ if name in _OPTION_NAMES}
        request = {**self._subject(), "options": options, "sample_size": self.sample_size}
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
        ending = (
            f", in at least {kwargs['mostly']:.4%} of the rows.".replace("00%", "%")
            if kwargs.get("mostly", 1) < 1
            else "."
        )
        template = {
            "template": cls.sentence + ending,
            "params": cls._words(kwargs),
            "styling": (runtime_configuration or {}).get("styling"),
        }
        return [RenderedStringTemplateContent(content_block_type="string_template", string_template=template)]


class _FittedExpectation(EbopsExpectation):
    reference_path: str | None = None


class ExpectTableRowsToBeLabeled(EbopsExpectation, _LabelOptions):
    """Expect every row to have all its labels. A pseudo-label counts as none."""

    fault = "unlabeled"
    sentence = "Rows must have a value in $label_columns"
    success_keys = ("label_columns", "max_unlabeled", "mostly")


class ExpectTableRowsToBeAligned(_FittedExpectation, _LabelOptions):
    """Expect each row's labels to be its own, as far as its features can tell."""

    fault = "shuffled"
    sentence = "$label_columns must sit on the same rows as their own $feature_columns"
    success_keys = ("feature_columns", "label_columns", "mostly")


class ExpectMulticolumnValuesToBeUnscrambled(_FittedExpectation, _SwapOptions):
    """Expect no row to have its values in each other's columns."""

    fault = "scrambled"
    sentence = "Values of $swap_columns must not sit in each other's columns"
    success_keys = ("swap_columns", "mostly")


class ExpectTableRowsToBeValid(_FittedExpectation, _AnyOptions):
    """Expect no row to break `ordered` or `bounds`, unless a scramble of `swap_columns` explains that."""

    fault = "invalid"
    sentence = "Values must keep to their declared order and bounds"
    success_keys = ("ordered", "bounds", "mostly")


class ExpectTableRowsToBeConsistent(_FittedExpectation, _AnyOptions):
    """Expect no learnt rule to be broken, unless shuffled or scrambled values explain that. It names no columns."""

    fault = "inconsistent"
    sentence = "Rows must keep the table's learnt rules"
    success_keys = ("ignore_rules", "mostly")


class ExpectTableRowsToKeepRule(EbopsExpectation):
    """Expect no more exceptions to one learnt rule than chance allows. `suite_from_rules` makes these.

    `rule` is a rule from `ebops.rules`, and is kept as versioned JSON.
    """

    rule: str
    id_column: Any = None
    false_alarm_rate: float = Options().false_alarm_rate

    sentence = "Rows must keep the rule that $rule"
    success_keys = ("rule", "mostly")

    @pydantic.validator("rule", pre=True)
    def _as_text(cls, rule: Any) -> Any:
        return as_text(rule) if isinstance(rule, Rule) else rule

    def _subject(self) -> dict[str, Any]:
        return {"rule": self.rule}

    @classmethod
    def _words(cls, kwargs: Mapping[str, Any]) -> dict[str, str]:
        return {"rule": from_text(kwargs["rule"]).text}


class ExpectTableToBeSound(_FittedExpectation, _AnyOptions):
    """Expect no column to be out of step, no values to be swapped and no rule to be broken. It needs no names."""

    fault = ANY_FAULT
    sentence = "All columns must be in step, with no values swapped between them and no learnt rule broken"
    success_keys = ("mostly",)


class ExpectTableToBeFreeOfFault(_FittedExpectation, _AnyOptions):
    """Expect no finding of a fault that has no expectation of its own."""

    fault_name: str

    sentence = "No rows must be $fault_name"
    success_keys = ("fault_name", "mostly")

    @property
    def tested_fault(self) -> str:
        return self.fault_name


def expectation_for(fault: str, settings: Mapping[str, Any]) -> EbopsExpectation:
    """The one that tests for `fault`, with those of the `settings` that it takes."""
    kinds = (*EbopsExpectation.__subclasses__(), *_FittedExpectation.__subclasses__())
    kind = next((kind for kind in kinds if getattr(kind, "fault", None) == fault), ExpectTableToBeFreeOfFault)
    return kind(**{key: value for key, value in {**settings, "fault_name": fault}.items() if key in kind.__fields__})
