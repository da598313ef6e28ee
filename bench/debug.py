"""The debugger: running with breakpoints set, stepping back, and the history's size."""

import gc
import resource
from collections.abc import Callable, Iterator
from itertools import pairwise
from time import perf_counter

from bench.harness import Row, check, timed
from bench.programs import program_from, runner_for
from emu.debug.breakpoint_hooks import Hit
from emu.debug.debugger import Debugger
from emu.debug.stepping import Stride
from emu.toolchain.program import Program

_RUN, _LONG_RUN = 100_000_000, 300_000_000
_SORTING = """segment code
unwatched: dw 0
array: times 2000 dw 0
..start:
        push cs
        pop ds
        xor bp, bp
again:  mov si, 3998
.fill:  imul bp, 25173
        add bp, 13849
        mov [array + si], bp
        sub si, 2
        jns .fill
        mov si, 2
.take:  mov ax, [array + si]
        call insert
        add si, 2
        cmp si, 4000
        jb .take
        jmp again
insert: mov di, si
.shift: mov bx, [array + di - 2]
        cmp bx, ax
        jbe .place
        mov [array + di], bx
        sub di, 2
        jnz .shift
.place: mov [array + di], ax
        ret
never1: nop
never2: nop
never3: ret
"""
_GAME = """org 100h
        mov word [level], 3
        mov ax, 13h
        int 10h
frame:  xor cx, cx
        xor dx, dx
.pixel: mov ax, 0C05h
        xor bx, bx
        int 10h
        inc cx
        cmp cx, 200
        jb .pixel
        mov cx, 20000
        loop $
        mov ah, 0
        int 1Ah
        jmp frame
level:  dw 0
"""
_A_MINUTE = 180_000_000  # instructions, at the default pace


def measure() -> Iterator[Row]:
    program = program_from(_SORTING)
    yield from _running(program)
    yield from _questions(program)
    yield _who_in_a_game()


def _plain_speed(program: Program) -> float:
    runner = runner_for(program)
    return _RUN / timed(lambda: runner.run(_RUN), 1) / 1e6


def _running(program: Program) -> Iterator[Row]:
    counted = _plain_speed(program)
    gc.collect()  # so that its history is not part of the peak
    yield Row("A sort, with its history kept", f"{counted:.0f} MIPS")

    debugger = Debugger(runner_for(program))
    for label in ("never1", "never2", "never3"):
        debugger.add_point(label)
    debugger.add_point("unwatched", is_watch=True)
    speed = _RUN / timed(lambda: debugger.resume(until_tick=_RUN), 1) / 1e6
    check(debugger.tick == _RUN, "the debugger stopped early")
    share = speed / counted
    yield Row("  with 3 breakpoints and a watchpoint", f"{speed:.0f} MIPS", f"{share:.0%} of that", "50%", share >= 0.5)

    times = []
    for _ in range(20):
        debugger.resume(until_tick=debugger.tick + 123_457)
        before = debugger.tick
        times.append(timed(lambda: debugger.step_back(Stride.INSTRUCTION), 1) * 1000)
        check(debugger.tick == before - 1, "the step back went elsewhere")
    yield Row(
        "A step back, 100 million instructions in",
        f"{max(times):.0f} ms",
        "the slowest of 20",
        "50 ms",
        max(times) < 50,
    )

    # A key at every step fills the history far sooner than running would.
    while not debugger.history.dropped or debugger.history.start < 2 * _RUN:
        debugger.runner.run(debugger.tick + 20_000)
        debugger.history.record_change()
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    yield Row("The whole process, with a full history", f"{peak_mb} MB", "", "200 MB", peak_mb < 200)


def _questions(program: Program) -> Iterator[Row]:
    """Each looks through the whole of a run, or finds something that happens all the time."""
    debugger = Debugger(runner_for(program))
    ran = timed(lambda: debugger.resume(until_tick=_LONG_RUN), 1)

    def going_back(where: str, is_watch: bool, is_hit: bool) -> bool:
        point = debugger.add_point(where, is_watch=is_watch)
        with debugger.history.excursion():
            halt = debugger.run_back()
        debugger.points.remove(point)
        return isinstance(halt, Hit) == is_hit

    questions: dict[str, Callable[[], object]] = {
        "who, of memory beside a busy array": lambda: debugger.who("unwatched") is None,
        "who, of a register written once": lambda: debugger.who("ds"),
        "who, of a busy register": lambda: debugger.who("di"),
        "profile": lambda: debugger.profile()[0].instructions.total() == _LONG_RUN,
        "reverse-continue, breakpoint never hit": lambda: going_back("never1", is_watch=False, is_hit=False),
        "reverse-continue, breakpoint always hit": lambda: going_back("insert.shift", is_watch=False, is_hit=True),
        "reverse-continue, watchpoint never hit": lambda: going_back("unwatched", is_watch=True, is_hit=False),
        "reverse-continue, watchpoint always hit": lambda: going_back("array", is_watch=True, is_hit=True),
    }
    for work, answer_is_right in questions.items():
        began = perf_counter()
        check(answer_is_right(), f"{work}: a wrong answer")
        seconds = perf_counter() - began
        yield Row(work, f"{seconds:.2f} s", f"{seconds / ran:.1f} s for each second run", "2 s", seconds <= 2 * ran)


def _who_in_a_game() -> Row:
    """Ask about a variable that was set at the start, and time the longest silence."""
    debugger = Debugger(runner_for(program_from(_GAME)))
    debugger.resume(until_tick=_A_MINUTE)
    moments = [perf_counter()]
    debugger.progress.reported.subscribe(lambda _: moments.append(perf_counter()))
    check(debugger.who("level"), "who found no writer")
    moments.append(perf_counter())
    silence = max(later - earlier for earlier, later in pairwise(moments))
    whole = f"{moments[-1] - moments[0]:.1f} s in all"
    return Row("who, a minute into a game: longest silence", f"{silence:.2f} s", whole, "1 s", silence <= 1)
