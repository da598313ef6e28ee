"""Opens a grading case, for the `--case` of `run` and `debug`."""

from pathlib import Path

import click
from click.core import ParameterSource

from emu.display.pause_on_exit import asks_to_run_again
from emu.display.player import Player
from emu.display.slow_motion import SlowMotionPlayer
from emu.findings import Fault
from emu.pc.machine import Stop
from emu.run.runner import Runner
from libmp.catalog import assignment_to_grade
from libmp.cli.run_flags import RunFlags
from libmp.grading.harness import Harness

_DECIDED_BY_A_CASE = ("maze", "lib", "keys", "speed", "arguments", "include_folders", "defines", "residents", "drive")
_AT_THE_END = "F9 reassembles and plays it again, F12 debugs it, and any other key closes."


def prepare_for_case(flags: RunFlags) -> None:
    """Refuse the options that a case decides for itself, and unpack the submission."""
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in _DECIDED_BY_A_CASE and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            raise click.UsageError(
                f"{option.opts[0]} cannot go with --case: a case is built and run as `grade` does it"
            )
    flags.files = tuple(_unpacked(file, flags.assignment) for file in flags.files)


def _unpacked(path: Path, assignment: Path | None) -> Path:
    """Return a path as it is, or the folder of DOWNLOAD/NAME, which is one submission in a course site's download."""
    from libmp.classroom.downloads import gathered
    from libmp.grading.builder import coursework_of

    if path.exists():
        return path
    coursework = coursework_of(assignment_to_grade(assignment))
    return click.get_current_context().with_resource(gathered([path], coursework)).entries[0].submission.path


def case_course(runner: Runner) -> Harness:
    assert isinstance(runner.session.course, Harness)
    return runner.session.course


def in_slow_motion(runner: Runner, player: Player | None) -> SlowMotionPlayer | None:
    """Put one that plays slowly in the player's place."""
    watcher = runner.player = SlowMotionPlayer(player.display) if player else None
    return watcher


def play_case(runner: Runner, watcher: SlowMotionPlayer | None) -> Stop | Fault:
    """Play a case, and return its failure as a fault. A display keeps the verdict until a key."""
    while True:
        runner.session.history.go_to(runner.session.history.start)  # a scenario opens at its failure
        outcome, course = runner.play(), case_course(runner)
        if outcome is Stop.PAUSED:
            return outcome
        if isinstance(outcome, Stop) and (fault := course.fault_in(outcome)):
            outcome = course.explain(fault)
        if not watcher:
            return outcome
        if isinstance(outcome, Fault):
            watcher.error = f"{outcome.message}.\n{_AT_THE_END}"
        if not asks_to_run_again(runner, watcher, f"{course.news()}\n{_AT_THE_END}"):
            return outcome
        runner.reload_requested = True
        runner.reload_if_asked(runner.reload)
