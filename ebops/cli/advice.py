"""The commands that write no file, and only say what ebops could do for a table."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from ebops import api
from ebops.rehearsal.rehearse import rehearse

AsCommand = Callable[[dict[str, Any]], str]  # options as a line for the shell


def suggestions(
    frames: Mapping[str, pd.DataFrame], settings: Mapping[str, Any], as_check: AsCommand, *, as_json: bool
) -> str:
    suggested = api.suggest(**frames, **settings)
    if as_json:
        return json.dumps(suggested, indent=2, ensure_ascii=False)
    lines = map(as_check, suggested)
    return "\n".join(lines) or "No column depends on another, or resembles one."


def rehearsal(
    frames: Mapping[str, pd.DataFrame], settings: Mapping[str, Any], as_check: AsCommand, *, as_json: bool
) -> str:
    outcomes = rehearse(**frames, **settings)
    if as_json:
        return json.dumps(outcomes.to_dict("records"), indent=2, ensure_ascii=False)
    answers = outcomes["tested"].map({True: "no", False: "can't tell"}).mask(outcomes["found"], "yes")
    shown = outcomes.drop(columns=["said", "tested"]).assign(found=answers)
    lines = [shown.rename(columns=lambda name: name.replace("_", " ")).to_string(index=False)]
    if outcomes["found"][0]:
        lines.append(f"The table has a fault as it is, so these counts are unreliable: {outcomes['said'][0]}")
    return "\n\n".join(lines)


ADVICE = {"suggest": suggestions, "rehearse": rehearsal}
