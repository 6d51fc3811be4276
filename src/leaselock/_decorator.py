"""Running a function under the lock that its arguments name."""

import functools
import inspect
import re
from collections.abc import Callable, Coroutine
from string import Formatter
from typing import Any, ParamSpec, TypeVar

from leaselock._errors import quoted
from leaselock._lock import Lock

P = ParamSpec("P")
R = TypeVar("R")
AsyncFunction = Callable[P, Coroutine[Any, Any, R]]


def run_locked(
    template: str, lock_named: Callable[[str], Lock], function: AsyncFunction[P, R]
) -> AsyncFunction[P, R]:
    if not inspect.iscoroutinefunction(function):
        raise TypeError(f"@locked needs an `async def` that does not yield, not {function!r}")
    signature = inspect.signature(function)
    fields = {
        re.split(r"[.\[]", field)[0]
        for _, field, _, _ in Formatter().parse(template)
        if field is not None
    }
    if unknown := fields - signature.parameters.keys():
        raise ValueError(
            f"the lock name {quoted(template)} uses {{{min(unknown)}}}, which is not a parameter "
            f"of {function.__name__}; write {{{{ and }}}} for literal braces"
        )

    @functools.wraps(function)
    async def locked(*args: P.args, **kwargs: P.kwargs) -> R:
        values: dict[str, Any] = kwargs
        if not fields <= kwargs.keys():
            bound = signature.bind(*args, **kwargs)
            if not fields <= bound.arguments.keys():
                bound.apply_defaults()
            values = bound.arguments
        async with lock_named(template.format_map(values)):
            result: R = await function(*args, **kwargs)
        return result

    return locked
