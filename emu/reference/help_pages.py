"""Lays out the reference's entries as pages of text."""

from textwrap import fill

from emu.reference.instructions import Flags, InstructionEntry
from emu.reference.services import Interrupt, Service, Value

_INDENT = 10
_FLAG_EFFECTS = ("reads", "changes", "clears", "sets", "leaves undefined")
_USES = {"in text": "in text modes", "in graphics": "in graphics modes", "never": "ignored here"}

_Rows = list[tuple[str, list[str]]]  # a heading, and its paragraphs


def page(entry: InstructionEntry | Service | Interrupt, width: int) -> str:
    """Return an entry as plain text, for the console."""
    title, rows = _contents(entry)
    if isinstance(entry, Interrupt):
        title += f". `help int {entry.number:02X}h FUNCTION` explains one."
    indent = max(_INDENT, *(len(heading) + 2 for heading, _ in rows))
    lines = [title]
    for heading, texts in rows:
        for index, text in enumerate(filter(None, texts)):
            margin = ("" if index else heading).ljust(indent)
            lines.append(
                fill(text, width, initial_indent=margin, subsequent_indent=" " * indent, break_on_hyphens=False)
            )
    return "\n".join(lines)


def markdown(entry: InstructionEntry | Service | Interrupt, for_nasm: bool) -> str:
    """Return an entry as Markdown, for an editor. Examples and traps about brackets are given only for NASM."""
    title, rows = _contents(entry)
    paragraphs = [f"**{title}**"]
    for heading, texts in rows:
        text = "; ".join(f"`{text}`" if heading == "Example" else text for text in texts)
        is_about_brackets = heading in ("Example", "Trap") and ("[" in text or "bracket" in text)
        if text and (for_nasm or not is_about_brackets):
            paragraphs.append(f"**{heading}:** {text}")
    return "\n\n".join(paragraphs)


def _contents(entry: InstructionEntry | Service | Interrupt) -> tuple[str, _Rows]:
    if isinstance(entry, InstructionEntry):
        return _instruction(entry)
    return _service(entry) if isinstance(entry, Service) else _services(entry)


def _instruction(entry: InstructionEntry) -> tuple[str, _Rows]:
    names = ", ".join([entry.name, *entry.aliases, *entry.variants])
    since = "" if entry.cpu == 8086 else f" (from the {entry.cpu} on)"
    return f"{names}: {entry.title}{since}", [
        ("Does", [entry.action]),
        ("Operands", [entry.operands]),
        ("Flags", [_flags(entry.flags)]),
        ("Example", list(entry.examples)),
        ("Trap", [entry.trap]),
    ]


def _flags(flags: Flags) -> str:
    effects = [f"{effect} {' '.join(names)}" for effect, names in zip(_FLAG_EFFECTS, flags, strict=True) if names]
    if not any(flags[1:]):
        effects.append("changes none")
    return "; ".join(effects)


def _service(entry: Service) -> tuple[str, _Rows]:
    return f"{entry.name}: {entry.title}", [
        ("Takes", [_value(value) for value in entry.inputs] or ["nothing else"]),
        ("Returns", [_value(value) for value in entry.outputs] or ["nothing"]),
        ("Note", [entry.note]),
        ("Trap", [entry.trap]),
    ]


def _value(value: Value) -> str:
    text = f"{value.place} = {value.meaning}"
    if value.when:
        text += f", if {value.when}"
    if value.used in _USES:
        text += f" ({_USES[value.used]})"
    if value.choices:
        text += ": " + "; ".join(f"{number:02X}h {meaning}" for number, meaning in value.choices.items())
    return text


def _services(entry: Interrupt) -> tuple[str, _Rows]:
    interrupt = f"INT {entry.number:02X}h"
    rows = [(service.name.removeprefix(interrupt).strip(), [service.title]) for service in entry.services]
    return f"{interrupt}: {entry.title}", rows
