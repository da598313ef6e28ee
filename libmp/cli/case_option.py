"""Opens a grading case, for the `--case` of `run` and `debug`."""

from pathlib import Path

import click
from click.core import ParameterSource

from emu.display.player import Player
from emu.display.slow_motion import SlowMotionPlayer
from emu.findings import Fault
from emu.pc.machine import Stop
from emu.run.runner import Runner
from libmp.catalog import AssignmentName, assignment_to_grade
from libmp.cli.run_flags import RunFlags
from libmp.grading.harness import Harness

_DECIDED_BY_A_CASE = ("maze", "lib", "keys", "speed", "arguments", "include_folders", "defines", "residents", "drive")
_AT_THE_END = "F9 reassembles and plays it again, F12 debugs it, and any other key closes."


def launch_case(flags: RunFlags) -> Runner:
    """Start the case that the flags name, after refusing the options that a case decides for itself."""
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in _DECIDED_BY_A_CASE and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            name = option.opts[0]
            raise click.UsageError(f"{name} cannot go with --case: a case is built and run as `grade` does it")
    paths, assignment = context.params["program"], flags.options.assignment
    return flags.launch(program=[path if path.exists() else _unpacked(path, assignment) for path in paths])


def _unpacked(path: Path, assignment: AssignmentName | None) -> Path:
    """Return the folder of DOWNLOAD/NAME, which is one student's submission in a course site's download."""
    from libmp.classroom.downloads import gathered
    from libmp.grading.builder import coursework_of

    coursework = coursework_of(assignment_to_grade(assignment))
    return click.get_current_context().with_resource(gathered([path], coursework)).entries[0].submission.path


def case_course(runner: Runner) -> Harness:
    assert isinstance(runner.session.course, Harness)
    return runner.session.course


def in_slow_motion(runner: Runner, player: Player | None) -> SlowMotionPlayer | None:
    """Replace the runner's player with one that plays slowly enough to follow, and return that."""
    return SlowMotionPlayer(runner, player.display) if player else None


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
        if not watcher.offer_to_run_again(f"{course.news()}\n{_AT_THE_END}"):
            return outcome
