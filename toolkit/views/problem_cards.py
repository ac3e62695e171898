"""The rows of a diagnosis as the explorer and the report show them."""

import math
import re
from typing import Any, NamedTuple

import pandas as pd

from toolkit.views.diagnosis import stake_text
from toolkit.views.text_block import time_text

_TITLES = {"aicpu": "AI CPU", "dynamic": "Dynamic shapes", "layout": "Conversions"}
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z'\"`\d])")


class Card(NamedTuple):
    title: str
    stake: str
    is_fatal: bool
    node: str | None
    """None if the first sentence names it."""
    lead: str
    rest: str
    remedy: str
    gain: str | None
    """What the remedy's options gain, if that is known. None if it has no options."""


def _card(row: Any) -> Card:
    lead, *rest = _SENTENCE_END.split(row.message, maxsplit=1)
    gain = f"{row.speedup:.2f}x ({row.speedup_low:.2f} to {row.speedup_high:.2f})" if row.speedup > 1 else ""
    return Card(
        title=_TITLES.get(row.kind) or row.kind.replace("_", " ").capitalize(),
        stake=("≈ " if row.is_estimate and 0 < row.cost_us < math.inf else "") + stake_text(row.cost_us, time_text),
        is_fatal=math.isinf(row.cost_us),
        node=None if repr(row.node) in lead else row.node,
        lead=lead,
        rest="".join(rest),
        remedy=row.remedy,
        gain=gain if row.options else None,
    )


def cards(diagnosis: pd.DataFrame) -> list[Card]:
    return [_card(row) for row in diagnosis.itertuples()]
