"""What users are shown, and write programs against. `python -m tests.test_public_api` prints the fixture anew.

A line may go or change only where users gain, and with the upgrade step in the changelog.
"""

import inspect
from pathlib import Path

import ebops
import ebops_airflow
import ebops_gx
from ebops.cli.arguments import parser
from ebops.options import Options, SharedOptions

PINNED = Path(__file__).parent / "fixtures" / "public-api.txt"
OPTIONS = set(Options.__struct_fields__)
# Members that ebops' own modules share, and that the docs don't show.
INTERNAL = {
    ebops.CheckResult: {"of"},
    ebops.Finding: {"of"},
    ebops.Result: {"of"},
    ebops.Model: {"of", "goal", "options", "fits", "from_json", "to_json", "put_to"},
}
SHOWN_OF_A_RULE = ("name", "kind", "columns", "text", "rows", "exceptions")


def _parameters(function):
    """Each parameter's name, and how it is pinned: with its place if it has one, and its default."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY) and parameter.name != "self":
            position = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{place}: "
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            yield parameter.name, f"{position}{parameter.name}{default}"


def _calls(name, parameters):
    parameters = dict(parameters)
    if parameters.keys() >= OPTIONS:
        yield f"{name}(<every option>)"
        parameters = {key: shown for key, shown in parameters.items() if key not in OPTIONS}
    yield from (f"{name}({shown})" for shown in parameters.values())


def _members(name, kind):
    """What the class offers, whichever of ebops' own bases it has it from."""
    bases = [base for base in reversed(kind.__mro__) if base.__module__.startswith("ebops")]
    declared = {member for base in bases for member in (*vars(base), *inspect.get_annotations(base))}
    if issubclass(kind, Exception):
        yield from (f"{name} is caught as {base.__name__}" for base in bases[:-1])
    elif name.startswith("ebops_gx."):
        yield from _calls(name, ((field, field) for field in declared & kind.__fields__.keys()))
    elif name.startswith("ebops_airflow."):
        constructors = [base.__init__ for base in bases if "__init__" in vars(base)]
        yield from _calls(name, (one for constructor in constructors for one in _parameters(constructor)))
    elif kind is ebops.Rule:
        yield from (f"{name}.{member}" for member in SHOWN_OF_A_RULE if member in declared)
    else:
        for member in declared - INTERNAL.get(kind, set()):
            # scikit-learn adds the methods `set_*_request`.
            if not member.startswith("_") and not member.endswith("_request"):
                yield f"{name}.{member}"
                if callable(value := getattr(kind, member, None)):
                    yield from _calls(f"{name}.{member}", _parameters(value))
    if kind is ebops.EmpiricalBayesRegressor:
        yield from _calls(name, _parameters(kind))


def public_api():
    lines = {f"<every option>: {option}" for option in OPTIONS}
    lines |= {f"ebops.<function>({option})" for option in SharedOptions.__annotations__}
    for package in (ebops, ebops_airflow, ebops_gx):
        for member in package.__all__:
            name, value = f"{package.__name__}.{member}", getattr(package, member)
            lines |= {name, *(_members(name, value) if inspect.isclass(value) else _calls(name, _parameters(value)))}
    for command, grammar in parser()._subparsers._group_actions[0].choices.items():
        lines |= {f"ebops {command} {flag}" for flag in grammar._option_string_actions}
    return sorted(lines)


def test_the_public_api_is_the_pinned_one():
    assert public_api() == PINNED.read_text().splitlines()


if __name__ == "__main__":
    print(*public_api(), sep="\n")
