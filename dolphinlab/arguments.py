"""Checking what a caller passes against a function's annotations, since a notebook has no parser to do it."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from dolphinlab.errors import InputError, plain_errors
from dolphinlab.notes import shown_in_notebook

P = ParamSpec("P")
R = TypeVar("R")
_WORDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    os.PathLike: "a path",
    Iterable: "a list of such",
    Mapping: "a dictionary",
    Callable: "a function",
    tuple: "(samples, rate_hz)",
    np.ndarray: "an array",
}


def _choices(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _fits(value: Any, hint: Any) -> bool:
    if len(choices := _choices(hint)) > 1:
        return any(_fits(value, choice) for choice in choices)
    kind = get_origin(hint) or hint
    if kind is bool:
        return isinstance(value, Integral) and value in (0, 1)
    if kind in (int, float):
        return isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    if kind is Iterable:
        return isinstance(value, Iterable) and all(_fits(item, get_args(hint)[0]) for item in value)
    return kind is Any or isinstance(value, kind)


def accept(name: str, value: Any, hint: Any) -> Any:
    """The value, if it fits the hint, in a form that JSON holds and that can be read twice."""
    if isinstance(value, np.generic):
        value = value.item()
    elif isinstance(value, Iterator):
        value = list(value)
    if not _fits(value, hint):
        kinds = [get_origin(choice) or choice for choice in _choices(hint) if choice is not NoneType]
        wanted = " or ".join(_WORDS.get(kind, f"a {kind.__name__}") for kind in kinds)
        raise InputError(f"{name} must be {wanted}, not {value!r:.80}.")
    return value


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function raise InputError for an argument of the wrong type, and for a file it cannot use.

    In a notebook, what the function logs is shown.
    """
    signature = inspect.signature(function)
    hints = cache(lambda: get_type_hints(function))  # later, since a method's hints may name its own class

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        given = signature.bind(*arguments, **keywords)
        for name, value in given.arguments.items():
            hint = hints().get(name, Any)
            if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                given.arguments[name] = {key: accept(key, item, hint) for key, item in value.items()}
            else:
                given.arguments[name] = accept(name, value, hint)
        with plain_errors(), shown_in_notebook():
            return function(*given.args, **given.kwargs)

    return call
