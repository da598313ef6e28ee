"""Turns a signal into an exception, so that temporary folders, child processes and the terminal are cleaned up.

Python runs a handler wherever it happens to be, and an exception raised inside one of Unicorn's
callbacks is lost. So whoever runs the CPU does it `with held`, and the exception comes afterwards.
"""

import atexit
import signal
import sys
import threading


class Terminated(SystemExit):
    """A signal has asked the process to end."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)


class _Hold(threading.local):
    """Puts off a signal's exception inside a `with`. Each thread has its own, as only the main one gets signals."""

    active = False
    waiting: Terminated | None = None

    def __enter__(self) -> None:
        self.active = True

    def __exit__(self, *_: object) -> None:
        self.active = False
        self.raise_waiting()

    def raise_waiting(self) -> None:
        """Raise the exception that was put off, if any. It is safe in a service, whose exceptions the CPU passes on."""
        if self.waiting:
            waiting, self.waiting = self.waiting, None
            raise waiting


held = _Hold()


def end_cleanly_on(*names: str) -> None:
    """Make these signals raise `Terminated`. One that this platform lacks, or that `nohup` ignores, is skipped."""
    for name in names:
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _terminate)


def _terminate(number: int, _: object) -> None:
    if isinstance(sys.exception(), Terminated):
        return  # a second signal must not cut the cleaning up short
    if sys.platform != "win32":
        atexit.register(_die_of, number)
    if held.active:
        held.waiting = Terminated(number)
    else:
        raise Terminated(number)


def _die_of(number: int) -> None:
    """End the process by the signal itself, since a shell leaves a loop only if its child died of it."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
