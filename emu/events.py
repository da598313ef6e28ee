"""The observer pattern: an `Event` calls every function that has subscribed to it."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Generic, ParamSpec

Arguments = ParamSpec("Arguments")


class Event(Generic[Arguments]):
    def __init__(self) -> None:
        # A tuple, so that an observer may leave while it is being called.
        self.observers: tuple[Callable[Arguments, object], ...] = ()

    def subscribe(self, observer: Callable[Arguments, object]) -> ExitStack:
        """Add an observer. It stays until the result is closed, as at the end of a `with`."""
        self.observers += (observer,)
        subscription = ExitStack()
        subscription.callback(self._remove, observer)
        return subscription

    def emit(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> bool:
        """Call every observer, the oldest first. Return whether any returned True, which asks for a pause."""
        pause = False
        for observer in self.observers:
            if observer(*args, **kwargs) is True:
                pause = True
        return pause

    def _remove(self, observer: Callable[Arguments, object]) -> None:
        remaining = list(self.observers)
        remaining.remove(observer)
        self.observers = tuple(remaining)
