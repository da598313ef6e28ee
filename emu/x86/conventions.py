"""How a routine is called: near or far, and what it finds on the stack."""

from typing import NamedTuple


class Convention(NamedTuple):
    far: bool = False
    parameters: tuple[str, ...] = ()  # the words on the stack, in the order declared
    is_pascal: bool = False  # Pascal: pushed in order, popped by the routine. C: in reverse, popped by the caller
    may_leave_arguments: bool = False  # whether a Pascal routine may use a plain `ret`, and let its caller pop them
    has_result: bool = False  # in a word that the caller pushes before the arguments, and pops itself

    @property
    def pushed(self) -> tuple[str, ...]:
        """The parameters, in the order in which the caller pushes them."""
        return self.parameters if self.is_pascal else self.parameters[::-1]

    @property
    def address_size(self) -> int:
        """The size of the return address, in bytes."""
        return 4 if self.far else 2

    @property
    def popped(self) -> int:
        """The N of `ret N`."""
        return 2 * len(self.parameters) if self.is_pascal else 0

    @property
    def rise(self) -> int:
        """How much higher SP is after the return than at the routine's first instruction."""
        return self.address_size + self.popped

    @property
    def return_instruction(self) -> str:
        mnemonic = "retf" if self.far else "ret"
        return f"{mnemonic} {self.popped}" if self.popped else mnemonic

    @property
    def result_offset(self) -> int:
        """How far the word for the result lies above SP, at the routine's first instruction."""
        return self.address_size + 2 * len(self.parameters)

    @property
    def leaving_arguments(self) -> "Convention":
        """The convention to check a return against, if the routine leaves its arguments for its caller to pop."""
        return self._replace(is_pascal=False)

    def offset_of(self, parameter: str) -> int:
        """Return how far a parameter lies above SP, at the routine's first instruction."""
        return self.address_size + 2 * self.pushed[::-1].index(parameter)


NEAR = Convention()
