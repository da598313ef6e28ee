"""Reports mistakes in an assignment. Each is one message with its line, and never a student's failure."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

from emu.errors import UserError, did_you_mean

# How Python says that a call does not fit a function's parameters
_BAD_CALL = r"(?P<owner>\w+)(?:\.(?P<method>\w+))?\(\) (?:got an unexpected .*?'(?P<option>\w+)'|missing|takes)"


class Place(NamedTuple):
    """A line of an assignment's file."""

    file: str
    line: int | None = None


def caller_place() -> Place:
    """Return the line of the assignment that is being run."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno)


def place_of(function: Callable[..., Any]) -> Place:
    """Return the line at which a function is declared."""
    return Place(function.__code__.co_filename, function.__code__.co_firstlineno)


class AssignmentError(UserError):
    """A mistake in an assignment, by default at the line that is being run."""

    def __init__(self, message: str, place: Place | None = None, hint: str = "") -> None:
        place = place or caller_place()
        super().__init__(message, place.file, place.line, hint=hint)


@contextmanager
def instructors_code(place: Place, subject: str = "") -> Iterator[None]:
    """Run an instructor's code, and turn any error in it into an AssignmentError at its line.

    What it prints goes to standard error, so that it stays out of the reports.
    """
    lead = f"{subject}: " if subject else ""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except AssignmentError:
        raise
    except UserError as error:
        raise AssignmentError(f"{lead}{error}", _innermost_line(error, place)) from None
    except (Exception, SystemExit) as error:
        detail = str(error)
        if isinstance(error, SyntaxError) and error.filename == place.file:
            place, detail = Place(place.file, error.lineno), error.msg
        message = _describe_misuse(error) or f"{type(error).__name__}: {detail}".removesuffix(": ")
        raise AssignmentError(f"{lead}{message}", _innermost_line(error, place)) from None


def _describe_misuse(error: BaseException) -> str:
    """Reword Python's error for a wrong name or option of ours, with the right ones. Return "" for any other."""
    if isinstance(error, AttributeError) and error.name and _is_ours(type(error.obj)):
        known = [name for name in dir(type(error.obj)) if not name.startswith("_")]
        owner = getattr(error.obj, "name", "") if hasattr(error.obj, "cases") else type(error.obj).__name__
        return "; ".join(filter(None, [f"{owner} has no `{error.name}`", did_you_mean(error.name, known)]))
    call = re.match(_BAD_CALL, str(error)) if isinstance(error, TypeError) else None
    function = call and _our_function(call["owner"], call["method"])
    if not call or not function:
        return ""
    from inspect import signature

    parameters = [one for one in signature(function).parameters.values() if one.name != "self"]
    title = call["owner"] if call["method"] in (None, "__init__") else call["method"]
    if call["option"]:
        options = [one.name for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
        hint = did_you_mean(call["option"], options) or f"its options are: {', '.join(options) or 'none'}"
        return f"`{title}` has no option `{call['option']}`; {hint}"
    needed = [one for one in parameters if one.default is one.empty and one.kind is not one.VAR_KEYWORD]
    example = ", ".join(f"{one.name}=..." if one.kind is one.KEYWORD_ONLY else one.name for one in needed)
    return f"`{title}` must be called as `{title}({example})`, with any other options by name"


def _is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith("libmp.")


def _our_function(owner: str, method: str | None) -> Callable[..., Any] | None:
    """Return the class, function or method that Python's error has named, if it is one of ours."""
    modules = (module for name, module in list(sys.modules.items()) if name.startswith("libmp."))
    found = next(filter(_is_ours, (vars(module).get(owner) for module in modules)), None)
    return getattr(found, method, None) if method else found


def _innermost_line(error: BaseException, place: Place) -> Place:
    """Return the last line of the assignment's file that an error passed through, or else `place`."""
    from traceback import walk_tb

    lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == place.file]
    return Place(place.file, lines[-1]) if lines else place
