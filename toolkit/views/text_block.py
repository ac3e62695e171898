"""A short result that displays as a title and a few headed lines."""

import html
from collections.abc import Iterable, Sequence

Lines = Sequence[tuple[str, str]]


def headed(heading: str, texts: Iterable[str]) -> list[tuple[str, str]]:
    return [("" if number else heading, text) for number, text in enumerate(texts)]


def first_lines(texts: Sequence[str], most: int, rest: str) -> list[str]:
    """Keep the first few, and say in one more line where the rest are."""
    hidden = len(texts) - most
    return [*texts[:most], f"... and {hidden:,} more in {rest}"] if hidden > 0 else list(texts)


def some(texts: Sequence[str], total: int) -> str:
    """List these, the first few of `total`, and count the rest."""
    hidden = total - len(texts)
    listed = ", ".join(texts)
    return f"{listed} and {hidden:,} more" if hidden > 0 else listed


def micros(ns: float) -> str:
    return f"{ns / 1000:,.1f} us"


def time_text(us: float) -> str:
    """Write a time with four digits.

    >>> time_text(12.3456), time_text(123456)
    ('12.35 µs', '123.5 ms')
    """
    size, unit = (1e6, "s") if us >= 1e6 else (1e3, "ms") if us >= 1e3 else (1, "µs")
    return f"{us / size:.4g} {unit}"


class TextBlock:
    """Subclasses give `_text`."""

    def _text(self) -> tuple[str, Lines]:
        raise NotImplementedError

    def __repr__(self) -> str:
        title, lines = self._text()
        width = max((len(heading) for heading, _ in lines), default=0)
        return "\n".join([title, *(f"  {heading:<{width}}  {text}" for heading, text in lines)])

    def _repr_html_(self) -> str:
        title, lines = self._text()
        cell = 'style="text-align:left;vertical-align:top;padding:1px 12px 1px 0;{}"'
        head = cell.format("white-space:nowrap")
        body = cell.format("overflow-wrap:anywhere")
        rows = "".join(
            f'<tr style="background:none"><th {head}>{html.escape(name)}</th><td {body}>{html.escape(text)}</td></tr>'
            for name, text in lines
        )
        table = f'<table style="margin:4px 0;table-layout:auto">{rows}</table>'
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(title)}</b>{table}</div>'
