"""Runs that a user waits for: round an endless loop, through code that rewrites itself, and while watched."""

from collections.abc import Iterator

from bench.harness import MOUSETRAP, Row, check, run_command, timed
from bench.programs import program_from, runner_for
from bench.rivals import HERE, dosbox_start_and_quit
from emu.debug.debugger import Debugger

_RUN = 100_000_000  # ticks
_ONE_SECOND = 3_000_000  # of ticks, at the default pace


def measure() -> Iterator[Row]:
    endless = run_command(MOUSETRAP, "run", "--json", HERE / "waits/endless.asm", repeats=3, status=1)
    check(b"this test never changes" in endless.stdout, "the endless loop was not proved")
    starts = endless.seconds / dosbox_start_and_quit()
    other = f"{starts:.2f} of DOSBox's start and quit"
    yield Row("Reporting an endless loop", f"{endless.seconds:.2f} s", other, "1", starts <= 1)

    runner = runner_for(program_from((HERE / "waits/rewriting.asm").read_text()))
    seconds = timed(lambda: runner.run(_ONE_SECOND), 1)
    check(runner.session.machine.cpu.ticks == _ONE_SECOND, "the game ended early")
    yield Row("One second of a game that rewrites itself", f"{seconds:.2f} s", "", "1 s", seconds <= 1)
    yield from _busy_page()


def _busy_page() -> Iterator[Row]:
    program = program_from((HERE / "waits/neighbours.asm").read_text())
    plain, watching = Debugger(runner_for(program)), Debugger(runner_for(program))
    watching.add_point("quiet", is_watch=True)
    ran = timed(lambda: plain.resume(until_tick=_RUN), 1)
    watched = timed(lambda: watching.resume(until_tick=_RUN), 1)
    check(watching.tick == _RUN, "the watchpoint was hit")
    asked = timed(lambda: check(plain.who("quiet") is None, "`who` found a store"), 1)
    for work, seconds in (("A watchpoint", watched), ("who", asked)):
        share = f"{seconds / ran:.1f} s for each second run"
        yield Row(f"{work}, beside a tight loop's variables", f"{seconds:.2f} s", share, "2 s", seconds <= 2 * ran)
