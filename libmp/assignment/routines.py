"""Declares routines and shared variables. The linker's stubs, the swap, the grader and the starter read these."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from emu.host.library import Continuation
from emu.pc.video import GRAPHICS_MEMORY, GRAPHICS_MEMORY_SIZE, TEXT_MEMORY
from emu.reference.services import Value
from emu.x86.conventions import NEAR, Convention

if TYPE_CHECKING:
    from libmp.assignment.signature import Signature

Body = Callable[[Any], Continuation | None]  # it is given the Guest, which may be of the assignment's own subclass

# What `writes` may name, besides the shared variables
TEXT_SCREEN, FRAME = "text screen", "frame"
SCREEN_CELLS = 80 * 25
VIDEO_AREAS = {
    TEXT_SCREEN: range(TEXT_MEMORY, TEXT_MEMORY + 2 * SCREEN_CELLS),
    FRAME: range(GRAPHICS_MEMORY, GRAPHICS_MEMORY + GRAPHICS_MEMORY_SIZE),
}


class Routine(NamedTuple):
    """A routine's contract, and the library's version of it."""

    name: str
    body: Body
    purpose: str
    inputs: Mapping[str, str]  # register or stack parameter -> meaning
    outputs: Mapping[str, str]
    scratch: tuple[str, ...] = ()  # registers that are neither outputs nor kept
    writes: tuple[str, ...] = ()
    convention: Convention = NEAR
    arguments: tuple[Value, ...] = ()  # what the run-time checks look at when it is called
    loads_es: bool = False  # if it writes to the screen, it must point ES there itself
    signature: "Signature | None" = None  # if a plain Python function declares it

    @property
    def may_change(self) -> tuple[str, ...]:
        """The registers that it need not keep."""
        return (*self.outputs, *self.scratch)

    @property
    def has_es_at_screen(self) -> bool:
        return TEXT_SCREEN in self.writes and not self.loads_es

    @property
    def library_name(self) -> str:
        """The name under which a program calls the library's version."""
        return f"Lib{self.name}"


def machine_routine(
    name: str,
    inputs: Mapping[str, str] | None = None,
    outputs: Mapping[str, str] | None = None,
    scratch: tuple[str, ...] = (),
    writes: tuple[str, ...] = (),
    arguments: tuple[Value, ...] = (),
) -> Callable[[Body], Routine]:
    """Make a Routine of a function that works on the machine itself. Its docstring's first line is the purpose."""

    def declare(body: Body) -> Routine:
        purpose = (body.__doc__ or "").partition("\n")[0]
        return Routine(name, body, purpose, inputs or {}, outputs or {}, scratch, writes, arguments=arguments)

    return declare


class Variable(NamedTuple):
    """A variable that the program and the library share. The linker supplies it if the program leaves it out."""

    initial: bytes
    holds_words: bool = False
    is_essential: bool = False  # the program's own must be as large, and DS points to the first such
