"""Sizes as PyTorch traces them: whole numbers, or arithmetic on symbols such as ``32*s0``."""

import ast
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

_LARGEST = 2**63 - 1
_HIGHEST_POWER = 8


class Symbolic(NamedTuple):
    """A number times unknown factors. That is enough to follow sizes through a Reshape."""

    coefficient: int
    factors: tuple[str, ...]
    """Sorted. Each is a symbol, or text that stands for a value which is no product."""

    @classmethod
    def named(cls, name: str) -> "Symbolic":
        return cls(1, (name,))


Size = int | Symbolic
Shape = tuple[Size, ...]


def _power(base: Any, exponent: Any) -> Any:
    if abs(exponent) > _HIGHEST_POWER:
        raise OverflowError
    return Fraction(base) ** int(exponent)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
# As torch.utils._sympy and sympy print them.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Max", "max"), max),
    **dict.fromkeys(("Min", "min"), min),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), Fraction),
    **dict.fromkeys(("floor", "FloorToInt"), math.floor),
    **dict.fromkeys(("ceiling", "CeilToInt"), math.ceil),
    "CeilDiv": lambda above, below: -(-above // below),
    "TruncToInt": math.trunc,
    "ToFloat": Fraction,
    "Abs": abs,
}


def _as_symbolic(size: Size) -> Symbolic:
    return size if isinstance(size, Symbolic) else Symbolic(size, ())


def _simplest(coefficient: int, factors: Iterable[str]) -> Size:
    ordered = tuple(sorted(factors))
    return Symbolic(coefficient, ordered) if ordered and coefficient else coefficient


def product(sizes: Iterable[Size]) -> Size:
    terms = [_as_symbolic(size) for size in sizes]
    coefficient = math.prod(term.coefficient for term in terms)
    return _simplest(coefficient, (factor for term in terms for factor in term.factors))


def quotient(above: Size, below: Size) -> Size | None:
    """Return None unless the division is exact."""
    top = _as_symbolic(above)
    bottom = _as_symbolic(below)
    if not bottom.coefficient or top.coefficient % bottom.coefficient or Counter(bottom.factors) - Counter(top.factors):
        return None
    return _simplest(top.coefficient // bottom.coefficient, (Counter(top.factors) - Counter(bottom.factors)).elements())


def _number(node: ast.expr, values: Mapping[str, int]) -> Any:
    """Raise if the expression has an open symbol, or is anything but arithmetic."""
    match node:
        case ast.Constant(value=int() as number):
            result = number
        case ast.Name(id=symbol):
            result = values[symbol]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            result = -_number(operand, values)
        case ast.BinOp(left=left, op=op, right=right):
            result = _OPERATORS[type(op)](_number(left, values), _number(right, values))
        case ast.Call(func=ast.Name(id=name), args=arguments):
            result = _FUNCTIONS[name](*(_number(argument, values) for argument in arguments))
        case _:
            raise TypeError
    if max(abs(result.numerator), result.denominator) > _LARGEST:
        raise OverflowError
    return result


def _size(node: ast.expr, values: Mapping[str, int]) -> Size:
    try:
        number = _number(node, values)
        if number == int(number):
            return int(number)
    except (KeyError, TypeError, ArithmeticError):
        pass
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return product((_size(node.left, values), _size(node.right, values)))
    return Symbolic.named(ast.unparse(node))


def parse_sizes(text: str, values: Mapping[str, int]) -> Shape | None:
    """Read sizes with commas between them, or return None. The text is only parsed, never run.

    >>> parse_sizes("2*s0, Max(1, s0//3), 4*s1", {"s0": 8})
    (16, 2, Symbolic(coefficient=4, factors=('s1',)))
    """
    try:
        listed = ast.parse(f"[{text}]", mode="eval").body
        return tuple(_size(item, values) for item in listed.elts) if isinstance(listed, ast.List) else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the parser's ways to refuse deep nesting
        return None


def as_numbers(shape: Shape) -> tuple[int, ...]:
    """Return the shape as GE writes it, with -1 for a size that is not known."""
    return tuple(size if isinstance(size, int) and 0 <= size <= _LARGEST else -1 for size in shape)
