"""The entry point."""

import sys
from collections.abc import Sequence

from ebops.cli.arguments import parser
from ebops.errors import EbopsError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    from ebops.cli.commands import run_command

    try:
        return run_command(arguments)
    except EbopsError as error:
        print(f"ebops: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
