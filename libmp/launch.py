"""The one way to start a program, for the commands, the Python API, the tests and the benchmarks."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import NamedTuple

from emu.check.rules import Level
from emu.errors import UserError
from emu.pc.dos.console import PipedInput
from emu.pc.keys import parse_script
from emu.pc.machine import Machine, Setup
from emu.run.course import Course
from emu.run.mount import Mount
from emu.run.runner import Runner, Session
from emu.syntax.lexer import Dialect
from emu.toolchain.program import Program
from libmp.assets import GAME
from libmp.assignment.definition import Assignment
from libmp.assignment.guest import Guest, has_library, routine_names
from libmp.catalog import AssignmentName, assignment_to_grade, named_assignment
from libmp.make import build
from libmp.maze.board import Board
from libmp.mouse.maze_assignment import MAZE_GAME

UNATTENDED_TIMEOUT = 30  # seconds


class LaunchOptions(NamedTuple):
    """What to run, and how."""

    program: Sequence[Path] | Program = ()  # files are built afresh at each reload; none means the bundled game
    include_folders: Sequence[Path] = ()
    defines: Sequence[str] = ()
    dialect: Dialect | None = None  # by default, told from each file
    residents: Sequence[Path] = ()  # programs of one file each, to run first
    needs_start: bool = True  # if not, a file of routines alone will do
    assignment: AssignmentName | None = None  # by default, the maze for a program that uses it
    case: str | None = None  # a grading case, which decides everything below
    maze: Path | Board | None = None
    lib: Sequence[str] = ()  # routines to take from the library; each item may list several
    keys: str = ""
    stdin: PipedInput | None = None
    setup: Setup = Setup()
    drive: Path | None = None  # a folder to be drive C, which keeps what the program changes
    checks: Level = Level.ON
    record_path: bool = False  # of the mouse, for the report; it slows the run


def launch(options: LaunchOptions, timeout: float = inf) -> Runner:
    """Start a program, and return a runner at its first instruction. A bad file or option raises UserError."""
    if options.drive and not options.drive.is_dir():
        raise UserError("there is no such folder to be drive C", options.drive)
    runner = Runner(lambda previous: _start(options, previous), timeout)
    if options.drive:
        runner.mount = Mount(options.drive, runner.session.machine)
    return runner


def _start(options: LaunchOptions, previous: Session | None) -> Session:
    """Build and load the program, and return its session. `previous` is the one that a reload replaces."""
    program = options.program
    if options.case is not None and not isinstance(program, Program):
        from libmp.grading.grader import start_case

        return start_case(
            program, options.case, assignment_to_grade(options.assignment), options.checks, options.dialect
        )
    named = None if options.assignment is None else named_assignment(options.assignment)
    script = parse_script(options.keys)
    if not isinstance(program, Program):
        program = build(
            program or [_model(named)],
            options.include_folders,
            options.defines,
            options.needs_start,
            named,
            options.dialect,
        )
    residents = tuple(
        build([file], options.include_folders, options.defines, dialect=options.dialect) for file in options.residents
    )
    folder = options.drive or options.setup.folder or program.file.parent
    machine = Machine(program, replace(options.setup, folder=folder, residents=residents))
    machine.scripted_input.add(script)
    course = _course(machine, named or MAZE_GAME, options, previous)
    machine.clock.set_speed(options.setup.mips or course.mips)
    return Session(course, options.checks)


def _model(assignment: Assignment | None) -> Path:
    model = assignment.framework.model if assignment else GAME
    if not model:
        raise UserError("name the file to run, as this assignment has no program of its own")
    return model


def _course(machine: Machine, assignment: Assignment, options: LaunchOptions, previous: Session | None) -> Course:
    """Attach the program's library, if it has one, and swap in the routines that the user has asked for."""
    machine.console.stdin = options.stdin
    guest = assignment.attach(machine) if has_library(machine.program) else None
    assigned, variables = (guest.assigned, guest.variables) if guest else ([], {})
    swapped = [name for names in options.lib for name in names.replace(" ", ",").split(",") if name]
    if (options.maze and "_MAZE" not in variables) or (swapped and not assigned):
        raise UserError("--maze and --lib are for maze programs, and this has no _MAZE or _POS", machine.program.file)
    if not guest:
        return Course(machine)
    if previous and isinstance(previous.course, Guest):  # a reload keeps the swaps that were made while playing
        swapped = [name for name in previous.course.swapped if name in assigned]
    for name in routine_names(swapped, assigned):
        guest.swap_routine(name, to_library=True)
    guest.start(options.maze, options.record_path)
    return guest
