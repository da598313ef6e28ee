"""Adds our own operations to the block that Unicorn is translating. They run as host code, with no call into Python.

Unicorn's library exports QEMU's code generator, TCG, except on Windows. TCG compiles a list of simple *operations*,
whose values are held in *temps*. The numbers here are from tcg-opc.h and tcg.h, and are the same on every 64-bit host.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache
from typing import Any

from emu.cpu import live
from emu.cpu.unicorn_private import UnicornPrivate, library
from emu.x86.registers import WIDE

_TCG_TYPE_I64 = 1
_LABEL_IS_PRESENT = 1  # a bit in a TCGLabel
_REAL_MODE_TLB, _WORD_ACCESS = 2, 1  # MMU_KNOSMAP_IDX and MO_16


class Opcode(IntEnum):
    DISCARD = 0
    SET_LABEL = 1
    MOVE = 63  # mov_i64. All from here on work on 64 bits
    CONSTANT = 64  # movi
    CHOOSE = 66  # movcond
    STORE = 77  # st, to the host's memory
    ADD = 78
    MULTIPLY = 80
    AND = 87
    GUEST_STORE = 136  # qemu_st


# The opcodes that load from the host's memory, by the number of bytes
LOADS = {2: 69, 8: 73}
SIGNED_LOADS = {1: 68, 2: 70, 4: 72, 8: 73}


class Condition(IntEnum):
    LESS = 2  # signed
    EQUAL = 8
    UNEQUAL = 9
    AT_MOST = 12  # unsigned


class Operation(ctypes.Structure):
    """A TCGOp: one item in the linked list of a block's operations."""

    _fields_ = [
        ("opcode", ctypes.c_uint8),
        ("following", ctypes.c_size_t),
        ("preceding", ctypes.c_size_t),
        ("arguments", ctypes.c_size_t * 6),
    ]


@cache
def _function(name: str, arguments: int) -> Any:
    """Return one of the library's functions, to be called with this many integers or pointers."""
    return ctypes.PYFUNCTYPE(ctypes.c_size_t, *[ctypes.c_size_t] * arguments)((f"{name}_x86_64", library))


@cache
def _operation_maker(arguments: int) -> Any:
    return _function(f"tcg_gen_op{arguments}", arguments + 2)


class RunTimeValue:
    """A 64-bit value in the emitted code, where arithmetic on it is emitted too. Most are lost at a branch."""

    def __init__(self, emit: "Emitter", temp: int) -> None:
        self._emit, self.temp = emit, temp  # the address of its TCGTemp

    def __add__(self, other: "RunTimeValue | int") -> "RunTimeValue":
        return self._emit.combine(Opcode.ADD, self, other)

    def __mul__(self, other: "RunTimeValue | int") -> "RunTimeValue":
        return self._emit.combine(Opcode.MULTIPLY, self, other)

    def __and__(self, other: "RunTimeValue | int") -> "RunTimeValue":
        return self._emit.combine(Opcode.AND, self, other)


Operand = RunTimeValue | int
Branch = Callable[[Operand, Condition, Operand], None]  # taken if the condition holds


class Emitter:
    """Emits operations before the instruction that is being translated. Pointers are addresses in the host."""

    def __init__(self, private: UnicornPrivate) -> None:
        self._private, self._context = private, private.tcg_context
        self._in_use: list[int] = []

    def _call(self, name: str, *arguments: int) -> int:
        result: int = _function(name, len(arguments) + 1)(self._context, *arguments)
        return result

    def _operation(self, opcode: int, *arguments: int) -> None:
        _operation_maker(len(arguments))(self._context, opcode, *arguments)

    def _temp(self, operand: Operand) -> int:
        """Return the address of the temp that holds an operand. For an integer, a new one is made."""
        if isinstance(operand, RunTimeValue):
            return operand.temp
        self._in_use.append(self._context + self._call("tcg_const_i64", operand))
        return self._in_use[-1]

    def _handle(self, operand: Operand) -> int:
        """Return an operand's TCGv, which most `tcg_gen_` functions take: its temp's offset in the TCGContext."""
        return self._temp(operand) - self._context

    def _result(self, opcode: int, *arguments: int) -> RunTimeValue:
        result = self.variable(outlasts_branches=False)
        self._in_use.append(result.temp)
        self._operation(opcode, result.temp, *arguments)
        return result

    def free_temps(self) -> None:
        """Free the temps of the constants and results so far, which must not be used again."""
        while self._in_use:
            self._call("tcg_temp_free_internal", self._in_use.pop())

    # Values

    def constant(self, number: int) -> RunTimeValue:
        return RunTimeValue(self, self._temp(number))

    def variable(self, outlasts_branches: bool) -> RunTimeValue:
        """Return a value that can be assigned. `free_temps` leaves it alone, so it lasts until the block ends."""
        return RunTimeValue(self, self._call("tcg_temp_new_internal", _TCG_TYPE_I64, outlasts_branches))

    def assign(self, variable: RunTimeValue, value: Operand) -> None:
        self._operation(Opcode.MOVE, variable.temp, self._temp(value))

    def combine(self, opcode: Opcode, first: Operand, second: Operand) -> RunTimeValue:
        return self._result(opcode, self._temp(first), self._temp(second))

    def choose(
        self, left: Operand, condition: Condition, right: Operand, then: Operand, otherwise: Operand
    ) -> RunTimeValue:
        """Return `then` if the condition holds between `left` and `right`, with no branch."""
        return self._result(Opcode.CHOOSE, *map(self._temp, (left, right, then, otherwise)), condition)

    # The host's memory

    def load(self, pointer: Operand, offset: int = 0, size: int = 8) -> RunTimeValue:
        return self._result(LOADS[size], self._temp(pointer), offset)

    def store(self, value: Operand, pointer: Operand, offset: int = 0) -> None:
        self._operation(Opcode.STORE, self._temp(value), self._temp(pointer), offset)

    # The guest's registers and memory

    def register(self, name: str) -> RunTimeValue:
        """Return one of the eight general registers, such as `eax`."""
        return RunTimeValue(self, self._context + self._private.register_handles[WIDE.index(name)])

    def word(self, name: str) -> RunTimeValue:
        """Return the low half of a general register, such as `ax`."""
        return self.register(f"e{name}") & 0xFFFF

    def add_to_word(self, name: str, amount: Operand) -> None:
        register = self.register(f"e{name}")
        own, total = self._handle(register), self._handle(register + amount)
        self._call("tcg_gen_deposit_i64", own, own, total, 0, 16)  # replaces the 16 bits from bit 0

    def segment(self, name: str) -> RunTimeValue:
        return self.load(self._private.registers_pointer, 2 * live.INDEX[name], size=2)

    def push(self, word: int) -> None:
        """Push a constant as Unicorn would, moving SP only once the store is done."""
        top = self.segment("ss") * 16 + ((self.register("esp") + -2) & 0xFFFF)
        self._call("tcg_gen_qemu_st_i64", self._handle(word), self._handle(top), _REAL_MODE_TLB, _WORD_ACCESS)
        self.add_to_word("sp", -2)

    # Control

    @contextmanager
    def skippable(self) -> Iterator[Branch]:
        """Yield a function that emits a conditional branch to the end of the `with`."""
        end = self._call("gen_new_label")

        def skip_if(left: Operand, condition: Condition, right: Operand) -> None:
            self._call("tcg_gen_brcond_i64", condition, self._handle(left), self._handle(right), end)

        yield skip_if
        ctypes.c_uint32.from_address(end).value |= _LABEL_IS_PRESENT
        self._operation(Opcode.SET_LABEL, end)

    def jump(self, offset: int) -> None:
        """Jump to an offset in CS. Only a block's first instruction may: later, the flags may not have been stored."""
        self.store(offset, self._private.eip_pointer)
        self._call("tcg_gen_lookup_and_goto_ptr")

    def stop_at_limit(self) -> None:
        """Call Unicorn's counting hook, and leave the block if that stops the run."""
        handle = self._private.handle
        arguments = ctypes.c_size_t(self._temp(handle))
        _function("uc_add_inline_hook", 4)(handle, self._private.count_hook, ctypes.addressof(arguments), 1)
        self._call("check_exit_request")

    # Changing what Unicorn has translated

    def bookmark(self, temp: int) -> Operation:
        """Emit and return a harmless operation on an unused temp. What Unicorn translates next will follow it."""
        operation = Operation.from_address(self._call("tcg_emit_op", Opcode.DISCARD))
        operation.arguments[0] = temp
        return operation

    def insert(self, before: Operation, opcode: int, *arguments: int) -> None:
        """Put an operation before one that has been emitted already."""
        operation = Operation.from_address(self._call("tcg_op_insert_before", ctypes.addressof(before), opcode))
        operation.arguments[: len(arguments)] = list(arguments)
