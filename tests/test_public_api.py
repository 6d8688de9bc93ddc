"""What programs are written against. `python -m tests.test_public_api` prints today's lines for the fixture."""

import inspect
from pathlib import Path

import ebops
import ebops_airflow
import ebops_gx
from ebops.cli.arguments import parser
from ebops.options import SharedOptions

PINNED = Path(__file__).parent / "fixtures" / "public-api.txt"


def _parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY) and parameter.name not in (
            "self",
            "cls",
        ):
            position = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{place}: "
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            yield f"{name}({position}{parameter.name}{default})"


def _members(name, kind):
    for base in kind.__mro__:
        if not base.__module__.startswith("ebops"):
            continue
        if name.startswith("ebops_gx"):
            yield from (f"{name}.{field}" for field in inspect.get_annotations(base) if field in kind.__fields__)
        elif name.endswith("Operator"):
            yield f"{name} is a {base.__name__}"
            yield from _parameters(base.__name__, base.__init__) if "__init__" in vars(base) else ()
        else:
            for member in {*vars(base), *inspect.get_annotations(base)} - {"of"}:
                if not member.startswith("_") and not member.endswith("_request"):
                    yield f"{name}.{member}"
                    yield from (
                        _parameters(f"{name}.{member}", value)
                        if inspect.isroutine(value := getattr(kind, member, None)) and callable(value)
                        else ()
                    )
    if name.endswith("Regressor"):
        yield from _parameters(name, kind)


def public_api():
    lines = {f"ebops.<function>({option})" for option in SharedOptions.__annotations__}
    for package in (ebops, ebops_airflow, ebops_gx):
        for member in package.__all__:
            name, value = f"{package.__name__}.{member}", getattr(package, member)
            lines |= {name, *(_members if inspect.isclass(value) else _parameters)(name, value)}
    for command, grammar in parser()._subparsers._group_actions[0].choices.items():
        lines |= {f"ebops {command} {flag}" for flag in grammar._option_string_actions}
    return sorted(lines)


def test_the_public_api_is_the_pinned_one():
    assert public_api() == PINNED.read_text().splitlines()


if __name__ == "__main__":
    print(*public_api(), sep="\n")
