"""How long jobs report, and how they are stopped."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share done, from 0 to 1, and what is going on. It may raise `Cancelled` to stop the job."""


def silent(done: float, activity: str) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a step that takes up `start` to `end` of the whole."""
    return lambda done, activity: progress(start + done * (end - start), activity)


def named(progress: Progress, name: str) -> Progress:
    """The progress of the work on one of several things, whose name goes before each activity."""
    return lambda done, activity: progress(done, f"{name}: {activity}")
