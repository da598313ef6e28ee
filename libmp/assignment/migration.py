"""Lets an assignment file of release 0.2 load, by giving the names that it may use their present meaning."""

from importlib import import_module

# What `libmp` exported then. Each is its module and its present name.
_EXPORTS = {
    "AssignmentCourse": "libmp.assignment.guest.Guest",
    "BadValue": "emu.errors.UserError",
    "Call": "emu.host.library.Call",
    "Dice": "libmp.assignment.cases.Rng",
    "FRAME": "libmp.assignment.routines.FRAME",
    "Framework": "libmp.assignment.migration.framework",
    "Memory": "libmp.assignment.memory.Memory",
    "Plan": "emu.host.library.Continuation",
    "RoutineTask": "libmp.assignment.tasks.RoutineTask",
    "TEXT_SCREEN": "libmp.assignment.routines.TEXT_SCREEN",
    "Variable": "libmp.assignment.routines.Variable",
    "call": "emu.host.library.call",
    "cell_text": "libmp.assignment.memory.cell_text",
    "extern_lines": "libmp.assignment.starter.extern_lines",
    "machine_routine": "libmp.assignment.routines.machine_routine",
    "routine_stub": "libmp.assignment.starter.routine_stub",
}
_JUDGE_ATTRIBUTES = {"needs_twin_run": "needs_reference_run", "twin_result": "reference_result"}


def earlier_export(name: str) -> object:
    """Return what `libmp` once exported under this name, or raise AttributeError."""
    if name not in _EXPORTS:
        raise AttributeError(f"module 'libmp' has no attribute {name!r}")
    module, _, present_name = _EXPORTS[name].rpartition(".")
    return getattr(import_module(module), present_name)


def framework(course: type | None = None, **attributes: object) -> type:
    """Return the subclass of `Guest` that says what a `Framework` record with these fields said."""
    return type("Framework", (course or import_module("libmp.assignment.guest").Guest,), attributes)


def migrate_judge(judge: type) -> None:
    """Copy what a subclass of `Judge` defines under an earlier name to the present one, which the grader reads."""
    for earlier, present in _JUDGE_ATTRIBUTES.items():
        if earlier in vars(judge):
            setattr(judge, present, vars(judge)[earlier])
