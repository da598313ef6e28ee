"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys

import pytest
from helpers import MOUSETRAP, ROOT


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


SOURCES = {path.relative_to(ROOT).as_posix(): path for top in ("emu", "libmp") for path in (ROOT / top).rglob("*.py")}

# A module, and the only places that may import it
ALLOWED = {
    "libmp": ("libmp/",),
    "unicorn": ("emu/cpu/",),
    "capstone": ("emu/x86/format.py",),
    "pygame": ("emu/display/window.py",),
    "pygls": ("emu/lsp/",),
    "curses": ("libmp/search/", "libmp/cli/search.py"),
    "click": ("libmp/cli/", "libmp/publishing/proofs.py", "libmp/grading/text_report.py", "libmp/search/pictures.py"),
    "prompt_toolkit": ("emu/display/terminal.py", "emu/debug/console/line_editor.py"),
    "rich": ("emu/debug/console/", "emu/debug/dap/repl.py", "libmp/cli/", "libmp/search/"),
    "emu.debug.console": ("emu/debug/console/", "emu/debug/dap/repl.py", "libmp/cli/"),
    "libmp.cli": ("libmp/cli/",),
}
# What is slow to load, and of no use to a plain command
HEAVY = "pygame rich PIL capstone prompt_toolkit jinja2 xml asyncio logging emu.debug emu.toolchain.advice libmp.search"


@pytest.mark.parametrize("module", ALLOWED)
def test_who_may_import(module):
    users = [
        name for name, path in SOURCES.items() if any(f"{found}.".startswith(f"{module}.") for found in imports(path))
    ]
    assert users
    assert [name for name in users if not name.startswith(ALLOWED[module])] == []


def test_every_module_is_used_by_the_product():
    """One that only its tests import has been cut off by mistake, or is dead."""
    imported = {found for path in SOURCES.values() for found in imports(path)}
    imported |= {found.rpartition(".")[0] for found in imported}
    modules = {name.removesuffix(".py").replace("/", ".") for name in SOURCES if not name.endswith("__init__.py")}
    assert [name for name in modules - imported if not name.startswith("libmp.cli.")] == []  # those load by name


def test_only_the_command_line_prints_and_only_assignments_are_evaluated():
    def calls(path):
        return {
            getattr(node.func, "id", "") for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)
        }

    assert [
        name for name, path in SOURCES.items() if "print" in calls(path) and not name.startswith("libmp/cli/")
    ] == []
    # `publish` runs the assignment that it was given, a statement at a time, to learn what each one changes.
    evaluators = [name for name, path in SOURCES.items() if {"eval", "exec"} & calls(path)]
    # The grader evaluates the two sides of an instructor's failed `assert` again, to show them.
    assert sorted(evaluators) == ["libmp/grading/assertions.py", "libmp/publishing/dataflow.py"]


@pytest.mark.parametrize(
    ("arguments", "also_unwanted"),
    [
        (
            ["run", "--maze", "tiny", "--keys", "m3<up>", "--json"],
            "difflib multiprocessing tarfile libmp.grading libmp.mouse.maze_judge libmp.mouse.boards",
        ),
        (["build", ROOT / "docs/examples/greeting.asm"], "tomllib emu.check.inspector emu.display libmp.grading"),
        (["grade", ROOT / "tests/solutions/bumping.asm"], "emu.display libmp.publishing"),
    ],
    ids=["run", "build", "grade"],
)
def test_a_plain_command_loads_nothing_heavy(arguments, also_unwanted):
    command = [sys.executable, "-X", "importtime", MOUSETRAP, *arguments]
    log = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    unwanted = tuple(f"{name}." for name in f"{HEAVY} {also_unwanted}".split())
    assert "emu.toolchain.nasm" in loaded
    assert [name for name in loaded if f"{name}.".startswith(unwanted)] == []
