"""The debugger reads expressions in a MASM program as MASM does."""

from contextlib import suppress
from functools import cache

import pytest
from consoles import Session
from helpers import program_from, runner_for
from hypothesis import given
from hypothesis import strategies as st

from emu.errors import UserError

SOURCE = """include 'emu8086.inc'
.model small
.stack 100h
.data
count db 7
arr dw 10, 20, 1234h
Limit equ 5
.code
main proc
  mov ax, @data
  mov ds, ax
  mov si, 2
  lea bx, arr
  printn 'hello'
again:
  dec count
  jnz again
  mov arr[4], 0
  .exit
main endp
end main
"""


@cache
def program():
    return program_from(SOURCE)


def stopped():
    debug = Session(runner_for(program()))
    debug("break 14", "continue")
    return debug


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "count": 7,
        "COUNT * 2": 14,
        "count + 1": 8,
        "[count]": 7,
        "limit": 5,
        "count > Limit": 1,
        "arr[2]": 20,
        "arr+2": 20,
        "arr[si]": 20,
        "arr[si][2]": 0x1234,
        "arr[si] + 1": 21,
        "[bx][si]": 20,
        "byte ptr [bx+4]": 0x34,
        "byte ptr arr+5": 0x12,
        "ds:[bx]": 10,
        "word [arr+2]": 20,
        "offset arr == bx": 1,
        "offset arr - offset count": 1,
        "seg arr == ds": 1,
        "[ds:Limit * 0 + bx]": 10,
        "arr + 2 * 2": 0x1234,
        "arr + Limit - 3": 20,
        "byte ptr ds:arr[si] == 20": 1,
        "[ds:arr+si]": 20,
        "[bx + offset arr - offset count + 1]": 20,
    }.items(),
)
def test_an_expression(text, value):
    assert stopped().debugger.evaluate(text).value() == value


def test_commands_take_a_name_as_its_variable():
    debug = stopped()
    assert (debug("print count"), debug("print arr")) == ("0x07 = 7\n", "[10, 20, 4660]\n")
    assert "0x0014" in debug("x/2xw arr")
    debug("set arr[2] = count", "break again if count == 3", "log again, {count} of {arr[2]}")
    assert "4 of 7" in debug("continue") and debug.value("[count]") == 3
    assert "at test.asm:18\n  old: 0x34" in debug("delete", "watch arr", "continue")


def test_a_macro_with_data_in_its_middle_is_one_line():
    debug = stopped()
    debug("step")
    assert debug.line == "dec count"
    debug("stepi", "reverse-stepi", "reverse-step")
    assert debug.debugger.regs.pc == debug.debugger.locate("14")[0]
    assert "exited" in debug("continue")


@given(
    st.lists(
        st.sampled_from(
            ["count", "arr", "si", "[", "]", "(", ")", "+", "-", "2", ":", "es", "byte", "ptr", "offset", "seg", "=="]
        ),
        max_size=8,
    )
)
def test_any_text_gives_a_value_or_an_error(words):
    with suppress(UserError):
        assert isinstance(Session(runner_for(program())).debugger.evaluate(" ".join(words)).value(), int)
