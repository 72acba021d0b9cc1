"""Reading model formulas, through formulaic."""

import ast
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from ..errors import DataError, listing


class Expression(NamedTuple):
    """A column's name, or Python code that computes from columns: one factor of a term.

    ``source`` is how a formula must spell it. ``names`` are the columns that it reads, of which
    ``labels`` are handed to ``C()``. Its ``outside`` names may be the caller's own.
    """

    text: str
    source: str
    is_code: bool
    names: tuple[str, ...]
    labels: tuple[str, ...] = ()
    outside: frozenset[str] = frozenset()


Term = tuple[Expression, ...]


class Formula(NamedTuple):
    """A response and the terms that predict it."""

    response: Expression
    terms: tuple[Term, ...]
    has_intercept: bool

    def __str__(self) -> str:
        parts = [":".join(factor.source for factor in term) for term in self.terms]
        parts = parts if self.has_intercept else ["0", *parts]
        return f"{self.response.source} ~ {' + '.join(parts) or 1}"


def term_name(term: Term) -> str:
    """Name a product of factors."""
    return ":".join(factor.text for factor in term)


def read_formula(text: Any, columns: Iterable[str]) -> Formula:
    """Parse ``response ~ terms``. A dot stands for each column that the response does not read."""
    if not isinstance(text, str):
        raise TypeError(f"A formula is text such as 'y ~ a + b', not {type(text).__name__}.")
    try:
        return _parse(text, tuple(columns))
    except (FormulaicError, SyntaxError) as error:
        # After its first line, formulaic repeats the formula in terminal colours.
        reason = str(error).partition("\n")[0]
        raise DataError(f"{text!r} cannot be read. {reason} {columns_hint(columns)}") from None


def columns_hint(columns: Iterable[str]) -> str:
    """Help with a name that was not found."""
    return (
        f"The columns are {listing(columns, 60)}. Put `backticks` around a name that has spaces "
        "or symbols, and inside a function around one that has dots. Put other code inside I()."
    )


@lru_cache(maxsize=1024)
def _parse(text: str, columns: tuple[str, ...]) -> Formula:
    tree: Any = DefaultFormulaParser().get_ast(text)
    if len(getattr(tree, "args", ())) != 2 or tree.operator.symbol != "~":
        raise DataError(f"The formula {text!r} must have the form 'response ~ terms'.")
    read = {name for factor in _leaves(tree.args[0], columns) for name in factor.names}
    if any(factor.text == "1" for factor in _leaves(tree.args[1], columns)):
        raise DataError("A column named 1 reads as the intercept. Rename it, as by add_prefix.")
    others = {"__formulaic_variables_available__": [name for name in columns if name not in read]}
    parsed: Any = formulaic.Formula.from_spec(text, context=others)
    if tuple in map(type, [parsed.lhs, parsed.rhs]) or [len(x.factors) for x in parsed.lhs] != [1]:
        raise DataError(f"The formula {text!r} must have one response, and one part on each side.")
    terms = [tuple(_expression(f, columns) for f in x.factors) for x in parsed.rhs if x != "1"]
    return Formula(_expression(parsed.lhs[0].factors[0], columns), (*terms,), "1" in parsed.rhs)


def _leaves(node: Any, columns: tuple[str, ...]) -> list[Expression]:
    """List what a formula names, and refuse the parts that its algebra would silently drop."""
    if not hasattr(node, "args"):
        return [] if node.kind.value == "value" else [_expression(node.to_factor(), columns)]
    symbol, found = node.operator.symbol, [x for part in node.args for x in _leaves(part, columns)]
    is_power = symbol in ("**", "^") or (symbol in ("*", ":") and len(found) == 2)
    if is_power and len(set(found)) == 1:
        x = found[0].source
        raise DataError(f"In a formula, a power of {x} is {x} itself. For a square, use I({x}**2).")
    return [*map(_column, columns)] if symbol == "." else found


def _expression(factor: Any, columns: tuple[str, ...]) -> Expression:
    """Read one of formulaic's factors. A number, as in ``2:x``, is code that reads no column."""
    is_name = factor.eval_method.value == "lookup"
    found = _column(factor.expr) if is_name else _code(factor.expr, columns)
    if set(found.names).isdisjoint(columns):
        raise DataError(f"{found.text!r} matches no column of the table. {columns_hint(columns)}")
    return found


def _column(name: str) -> Expression:
    is_plain = re.fullmatch(r"[^\W\d][\w.]*", name)
    return Expression(name, name if is_plain else f"`{name}`", False, (name,))


def _code(text: str, columns: tuple[str, ...]) -> Expression:
    code = ast.parse(re.sub(r"`([^`]*)`", lambda name: f"Q({name[1]!r})", text), mode="eval").body
    names: dict[ast.AST, str] = {}
    calls = {node.func: node for node in ast.walk(code) if isinstance(node, ast.Call)}
    for node in ast.walk(code):
        match node:
            case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                names[node] = name
    read = dict.fromkeys(x for node, x in names.items() if x in columns and node not in calls)
    wrapped = [x for node, call in calls.items() if names.get(node) == "C" for x in call.args[:1]]
    labels = [names[node] for node in wrapped if node in names]
    is_call = isinstance(code, ast.Call) and re.fullmatch(r"[\w.]+", ast.unparse(code.func))
    source, outside = text if is_call else f"{{{text}}}", frozenset(names.values()) - {*read}
    return Expression(text, source, True, (*read,), (*labels,), outside)
