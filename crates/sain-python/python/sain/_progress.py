"""Shows how far long work has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

#: `True` or `False` shows or hides a bar, and a function is called with the steps done and the steps in all.
#: By default, a bar appears in a terminal or a notebook once the work has taken two seconds.
Progress: TypeAlias = bool | Callable[[int, int], object] | None

_PATIENCE = 2.0
_WIDTH = 30


@contextmanager
def watching(activity: str, progress: Progress) -> Iterator[Callable[[int, int], object] | None]:
    """The callback that the library is given. A bar is wiped at the end."""
    if callable(progress):
        yield progress
        return
    if not (progress or (progress is None and (sys.stderr.isatty() or "ipykernel" in sys.modules))):
        yield None
        return
    shown_from, line = time.monotonic() + (0 if progress else _PATIENCE), ""

    def draw(done: int, total: int) -> None:
        nonlocal line
        if time.monotonic() >= shown_from:
            line = f"{activity} {'#' * (_WIDTH * done // total):-<{_WIDTH}} {done}/{total}"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
