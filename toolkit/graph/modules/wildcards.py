"""Matching a pattern with wildcards, and telling what each stands for.

A regular expression would go back and try again, which takes exponential time for a pattern with many wildcards.
"""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

_SEPARATOR = re.compile("[./]")
_BRACES = re.compile(r"\{[^{}]*\}")


class Star(NamedTuple):
    """Any text, which may be empty."""

    spans_parts: bool


class Choice(NamedTuple):
    """One of some expressions, each of which fits texts of one length only."""

    options: tuple[re.Pattern[str], ...]
    is_wildcard: bool = False


Piece = Star | Choice
_Reached = dict[int, int]
"""For each place in the text at which a piece can end, where it then starts."""


def _fixed(expression: str) -> Choice:
    return Choice((re.compile(expression, re.DOTALL),))


def _after_star(star: Star, text: str, starts: list[int]) -> _Reached:
    reached: _Reached = {}
    for start in starts:
        if start not in reached:
            separator = None if star.spans_parts else _SEPARATOR.search(text, start)
            last = separator.start() if separator else len(text)
            reached |= dict.fromkeys(range(start, last + 1), start)
    return reached


def _after_choice(choice: Choice, text: str, starts: list[int]) -> _Reached:
    fits = (option.match(text, start) for start in reversed(starts) for option in choice.options)
    return {fit.end(): fit.start() for fit in fits if fit}


def _rough_expression(pieces: Sequence[Piece]) -> str:
    """Fit all that the pieces fit, taking each wildcard for any text. Then the first place that fits is the best."""
    runs = [""]
    for piece in pieces:
        if isinstance(piece, Star) or piece.is_wildcard:
            runs.append("")
        else:
            runs[-1] += piece.options[0].pattern
    if len(runs) == 1:
        return runs[0]
    # A lookahead is never entered again, as in `fnmatch.translate`.
    middle = (f"(?=(?P<run{number}>.*?{run}))(?P=run{number})" for number, run in enumerate(runs[1:-1]))
    return f"{runs[0]}{''.join(middle)}.*{runs[-1]}"


class Wildcards:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        self._may_fit = re.compile(_rough_expression(pieces), re.DOTALL).fullmatch

    def texts_in(self, text: str) -> tuple[str, ...] | None:
        """Return what each wildcard stands for, or None if the text does not fit. Earlier ones take the least.

        >>> of_module_pattern("*/q*").texts_in("a/q/qk")
        ('a/q', 'k')
        """
        trail = [{0: 0}]
        for piece in self._pieces:
            starts = sorted(trail[-1])
            if isinstance(piece, Star):
                trail.append(_after_star(piece, text, starts))
            else:
                trail.append(_after_choice(piece, text, starts))
        end = len(text)
        if end not in trail[-1]:
            return None
        texts = []
        for piece, reached in zip(reversed(self._pieces), reversed(trail), strict=False):
            if isinstance(piece, Star) or piece.is_wildcard:
                texts.append(text[reached[end] : end])
            end = reached[end]
        return tuple(reversed(texts))

    def texts_by_row(self, texts: Sequence[str]) -> dict[int, tuple[str, ...]]:
        """Return `texts_in` for those of many texts that fit."""
        candidates = compress(range(len(texts)), map(self._may_fit, texts))
        return {row: own for row in candidates if (own := self.texts_in(texts[row])) is not None}


def _plain(text: str, loose: dict[str, str]) -> str:
    return "".join(loose.get(char) or re.escape(char) for char in text)


def of_module_pattern(pattern: str) -> Wildcards:
    """A star stays within one part of the path, unless it begins the pattern or is doubled. "." and "/" are alike."""
    loose = {"?": "[^./]", ".": "[./]", "/": "[./]"}
    pieces: list[Piece] = []
    for word in filter(None, re.split(rf"(\*+|{_BRACES.pattern})", pattern)):
        if word[0] == "*":
            pieces.append(Star(spans_parts=len(word) > 1 or not pieces))
        elif _BRACES.fullmatch(word):
            options = tuple(re.compile(_plain(option, loose)) for option in word[1:-1].split(","))
            pieces.append(Choice(options, is_wildcard=True))
        else:
            pieces.append(_fixed(_plain(word, loose)))
    return Wildcards(pieces)


def of_name_glob(glob: str) -> Wildcards:
    """Only the stars count as wildcards. A class of characters is taken for any character."""
    words = filter(None, re.split(r"(\*+)", re.sub(r"\[!?.[^]]*\]", "?", glob)))
    return Wildcards([Star(spans_parts=True) if word[0] == "*" else _fixed(_plain(word, {"?": "."})) for word in words])
