"""Writes the files that a student starts from: each contract as comments, and stubs that call the library."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import wrap

from emu.check.contracts import KEPT
from emu.errors import counted
from emu.shell import command_line
from emu.syntax.keywords import DIRECTIVE_FOR_SIZE
from emu.x86.conventions import NEAR, Convention
from emu.x86.registers import FLAGS, LAYOUT
from libmp.assignment.definition import Assignment
from libmp.assignment.output_task import OutputTask
from libmp.assignment.routines import TEXT_SCREEN, Routine
from libmp.assignment.tasks import ProgramTask, RoutineTask, Task
from libmp.assignment.values import quoted

_WIDTH = 79

_ROUTINES = """; {part}
; Name:
;
; Each routine below hands over to the library's version. Replace that line with
; code of your own, one routine at a time.
;
{commands}
;
; Unless its comment says otherwise, a routine keeps each register that is not
; one of its outputs, and returns with the direction flag clear. Addresses are
; offsets from DS.

        bits    16

{externs}

segment code

; ---- The main program is not graded: try your routines here -----------------

..start:
        mov     ax, cs
        mov     ds, ax
        mov     es, ax
{trial}
        mov     ax, 4C00h               ; DOS: exit
        int     21h

; ---- Yours to write ---------------------------------------------------------

{stubs}

segment stack stack
        resb    8192
"""

_PROGRAM = """; {file}
; Name:
;
{commands}

{contract}

        bits    16
        org     100h

        ; Your code goes here.

        mov     ax, 4C00h               ; DOS: exit
        int     21h
{labels}"""


def starter_files(assignment: Assignment) -> dict[str, str]:
    """Return the starters by name: one for all the routines, and one for each whole program."""
    tasks = assignment.tasks_of_part
    files = {}
    if any(isinstance(task, RoutineTask) for task in tasks):
        files[f"{assignment.part}.asm"] = starter(assignment)
    programs = [task for task in tasks if isinstance(task, ProgramTask)]
    for file in dict.fromkeys(task.file for task in programs):
        files.setdefault(file, _program_starter(assignment, [task for task in programs if task.file == file]))
    return files


def starter(assignment: Assignment) -> str:
    """Return the starter of the routines."""
    if assignment.framework.starter:
        return assignment.framework.starter(assignment)
    tasks = [task for task in assignment.tasks_of_part if isinstance(task, RoutineTask)]
    return _ROUTINES.format(
        part=assignment.part,
        commands=_commands(assignment, f"{assignment.part}.asm", tasks),
        externs="\n".join(extern_lines([task.routine.library_name for task in tasks])),
        trial="".join(f"{line}\n" for line in _trial_call(tasks)),
        stubs="\n\n".join("\n".join(routine_stub(task)) for task in tasks),
    )


def extern_lines(names: Sequence[str]) -> list[str]:
    return [f"extern  {line.rstrip(',')}" for line in wrap(", ".join(names), 70, break_long_words=False)]


def routine_stub(task: RoutineTask, details: Sequence[str] = ()) -> list[str]:
    """Return a routine's contract and stub. `details` are paragraphs, beyond its purpose and its registers."""
    routine = task.routine
    if routine.convention == NEAR:
        body = [f"        call    {routine.library_name}", "        ret"]
    else:  # a call would put another return address on top of the arguments
        body = [f"        jmp     {routine.library_name}"]
    fields = {
        "In:": _entries(routine.inputs, routine.convention),
        "Out:": _outputs(routine),
        "Uses:" if routine.signature else "Writes:": [", ".join(routine.writes)],
        "Return:": _way_back(routine.convention),
    }
    if TEXT_SCREEN in routine.writes and not details:
        place = "Point ES at the screen yourself, at segment B800h" if routine.loads_es else "ES points at the screen"
        details = [f"{place}: 25 rows of 80 words, each a character and then its attribute."]
    if routine.scratch and routine.signature:
        free = "any register" if set(KEPT) <= set(routine.scratch) else ", ".join(routine.scratch).upper()
        details = [*details, f"It need not keep {free}."]
    if task.calls:
        details = [*details, f"It must call {', '.join(task.calls)}."]
    return [*_contract(task, fields, details), f"{routine.name}:", *body]


def _program_starter(assignment: Assignment, tasks: Sequence[ProgramTask]) -> str:
    """Return the starter of one file, which several tasks may share."""
    contracts = [_output_contract(task) if isinstance(task, OutputTask) else _contract(task, {}, []) for task in tasks]
    file, contract = tasks[0].file, "\n;\n".join(map("\n".join, contracts))
    labels = "".join(f"{line}\n" for line in _scenario_labels(tasks))
    return _PROGRAM.format(file=file, contract=contract, commands=_commands(assignment, file, tasks), labels=labels)


def _output_contract(task: OutputTask) -> list[str]:
    """Return the contract of a task on what a program prints, with its first case as an example."""
    example = {}
    if task.has_visible_cases:
        case = task.cases_for(0)[0]
        example["Given:"] = [f"{name} = {quoted(value)}, for example" for name, value in case.inputs.items()]
        example["Prints:"] = [quoted(case.expected)]
    if task.is_exact:
        return _contract(task, example, ["All that it prints is compared, so print no prompt."])
    return _contract(task, example, ["It may print prompts, labels and a closing message around the answer."])


def _scenario_labels(tasks: Sequence[ProgramTask]) -> Iterator[str]:
    """Declare the routines and variables that the scenarios' visible cases name."""
    uses = [use for task in tasks for use in task.visible_uses()]
    uses = [use for use in uses if use.name.isidentifier() and use.name.lower() not in (*LAYOUT, *FLAGS)]
    for name in dict.fromkeys(use.name for use in uses if use.step == "call"):
        yield from ("", f"{name}:", "        ret")
    variables = dict.fromkeys(use.name for use in uses if use.step != "call")
    if variables:
        yield from (
            "",
            "; The grader sets and reads these by name, so the code must not give them fixed values.",
        )
    for name in variables:
        own = [use for use in uses if use.name == name]
        size, count = max(use.item_size for use in own), max(use.room for use in own)
        directive = DIRECTIVE_FOR_SIZE.get(size)
        count, directive = (count, directive) if directive else (count * size, "db")
        yield f"{name + ':':<7} {f'times {count} ' if count > 1 else ''}{directive} 0"


def _commands(assignment: Assignment, file: str, tasks: Sequence[Task]) -> str:
    """Return comments with the commands that run, debug and grade a file."""
    named = ["--assignment", assignment.file.as_posix()] if assignment.file else []
    case = next((["--case", f"{task.name}-1"] for task in tasks if task.has_visible_cases), [])
    commands = [["run", file, *named], ["debug", file, *named, *case], ["grade", ".", *named]]
    return "\n".join(f";   mousetrap {command_line(command)}" for command in commands)


def _trial_call(tasks: Sequence[RoutineTask]) -> Iterator[str]:
    """Yield a call with the first case of the first routine that takes only numbers, in registers."""
    for task in (task for task in tasks if task.has_visible_cases):
        routine = task.routine
        inputs = task.cases_for(0)[0].inputs
        are_registers = all(name.lower() in LAYOUT for name in inputs)
        if routine.convention == NEAR and are_registers and not (task.needs_room or routine.writes):
            yield ""
            yield from (f"        mov     {name.lower()}, {value}" for name, value in inputs.items())
            yield f"        call    {routine.name}"
            return


def _contract(task: Task, fields: Mapping[str, Sequence[str]], details: Sequence[str]) -> list[str]:
    """Return a task as comments: its points and purpose, each field with its entries, the details, and its rules."""
    lines = _comment(f"{task.name} ({counted(task.full_points, 'point')}). {task.purpose}")
    for title, entries in fields.items():
        lines += [f";   {'' if index else title:<7} {entry}" for index, entry in enumerate(filter(None, entries))]
    for paragraph in (*details, *_rules(task)):
        lines += _comment(paragraph)
    return lines


def _comment(text: str) -> list[str]:
    """Return a paragraph as comments. None may end in a backslash, which NASM would join to the next line."""
    lines = wrap(text, _WIDTH - 2, break_on_hyphens=False)
    return [f"; {line} ;" if line.endswith("\\") else f"; {line}" for line in lines]


def _rules(task: Task) -> Iterator[str]:
    if task.recursive:
        yield "It must call itself."
    if task.forbidden:
        yield f"It may not use: {', '.join(task.forbidden)}."
    if task.budget:
        yield f"It may take {task.budget:,} instructions."


def _entries(meanings: Mapping[str, str], convention: Convention = NEAR) -> list[str]:
    entries = []
    for name, meaning in meanings.items():
        if name in convention.parameters:
            entries.append(f"[bp + {convention.offset_of(name) + 2}] = {', '.join(filter(None, [name, meaning]))}")
        else:
            entries.append(f"{name.upper()} = {meaning}" if meaning else name.upper())
    if convention.parameters:
        entries.append("(after `push bp` and `mov bp, sp`)")
    return entries


def _outputs(routine: Routine) -> list[str]:
    entries = _entries({name: meaning for name, meaning in routine.outputs.items() if name != "stack"})
    if routine.convention.has_result:
        entries.append(f"[bp + {routine.convention.result_offset + 2}], which the caller pushes first, and pops")
    return entries


def _way_back(convention: Convention) -> list[str]:
    """Say how a routine returns, unless that is by a plain `ret`."""
    if convention == NEAR:
        return []
    way = f"with `{convention.return_instruction}`"
    if convention.parameters and convention.may_leave_arguments:
        way += f", or with `{convention.leaving_arguments.return_instruction}` if your callers pop the arguments"
    elif convention.parameters:
        way += ", which pops the arguments" if convention.is_pascal else "; the caller pops the arguments"
    return [way]
