"""Tries the JIT on a small program, which uses every kind of operation that it emits."""

from emu.cpu.cpu import Cpu
from emu.cpu.profile_counters import Marking

_START, _STACK_TOP = 0x1100, 0x1200
_PROGRAM = bytes.fromhex(
    "B9 05 00"  # 1100          mov cx, 5
    "E8 03 00"  # 1103  again:  call add_cx
    "E2 FB"  # 1106             loop again
    "F4"  # 1108                hlt
    "01 0E 10 11"  # 1109  add_cx: add [total], cx
    "C3"  # 110D                ret
)
_TOTAL = 0x1110  # a variable beside the code
_TICKS, _SUM = 22, 5 + 4 + 3 + 2 + 1


class _EmptyBoard:
    """A `Motherboard` with nothing on it."""

    def interrupt(self, number: int) -> None:
        raise RuntimeError(f"interrupt {number}")

    def read_port(self, port: int, size: int) -> int:
        return 0

    def write_port(self, port: int, size: int, value: int) -> None:
        pass

    def first_use(self, page: int, writing: bool) -> bool:
        return True

    def new_code(self, address: int) -> None:
        pass


def passes() -> bool:
    """Return whether the program gives the right results with the JIT."""
    try:
        return _runs_correctly()
    except Exception:  # such as a function that this build of Unicorn lacks
        return False


def _runs_correctly() -> bool:
    cpu = Cpu(_EmptyBoard())
    cpu.write(_START, _PROGRAM)
    cpu.regs.ip, cpu.regs.sp = _START, _STACK_TOP
    cpu.tlb.has_slow_stores = True  # so that `store_aliasing.py` is used from the start
    cpu.translator.start_jit()
    with cpu.profile_counters(lambda _: Marking(0, measures_stack=True), uses_jit=True) as counters:
        cpu.run(7)  # which must stop in the middle of a block
        has_halted = cpu.run(_TICKS)
    return (
        (has_halted, cpu.ticks, cpu.word(_TOTAL)) == (True, _TICKS, _SUM)
        and sum(count for _, _, count in counters.counts()) == _TICKS
        and counters.lowest_stack_pointer == _STACK_TOP - 2
        and bool(cpu.translator.inliner and cpu.translator.inliner.aliasing.stores_redirected)
    )
