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

_ADDRESS = re.compile(r"<\S+ object at 0x[0-9a-fA-F]+>")


def run_locked(
    template: str, lock_named: Callable[[str], Lock], function: AsyncFunction[P, R]
) -> AsyncFunction[P, R]:
    if not inspect.iscoroutinefunction(function):
        raise TypeError(f"@locked needs an `async def` that does not yield, not {function!r}")
    signature = inspect.signature(function)
    paths = [path for _, path, _, _ in Formatter().parse(template) if path is not None]
    fields = {re.split(r"[.\[]", path)[0] for path in paths}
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
        name = template.format_map(values)
        if " object at 0x" in name:
            _refuse_addresses(paths, values)
        async with lock_named(name):
            result: R = await function(*args, **kwargs)
        return result

    return locked


def _refuse_addresses(paths: list[str], values: dict[str, Any]) -> None:
    """A name made from an object's address differs on every call, and so excludes nobody."""
    for path in paths:
        value, _ = Formatter().get_field(path, (), values)
        if not isinstance(value, str) and _ADDRESS.search(format(value)):
            raise TypeError(
                f"{{{path}}} in a lock name has no stable text, since its {type(value).__name__} "
                f"shows an address; use an attribute, as in {{{path}.id}}"
            )
