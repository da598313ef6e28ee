"""Writes values as `print` and `x` show them: in hex, in decimal, in binary or as a character."""

from emu.debug.evaluator import Expression, linear_address
from emu.errors import UserError
from emu.pc.charset import to_text
from emu.run.course import Course
from emu.x86.addresses import fits, signed


def split_format(text: str, default: str = "x") -> tuple[str, str]:
    """Split a text such as `/t al` into its format letter and its expression."""
    if not text.startswith("/"):
        return default, text.strip()
    if text[1:2] not in tuple("xdutc"):
        raise UserError("the formats are /x, /d, /u, /t and /c")
    return text[1], text[2:].strip()


def item_text(value: int, size: int, style: str) -> str:
    """Return an unsigned value in one of the formats of `x`, padded so that a row of them lines up."""
    match style:
        case "d":
            return f"{signed(value, size):{3 * size + 1}}"
        case "u":
            return f"{value:{3 * size}}"
        case "t":
            return f"{value:0{8 * size}b}"
        case "c":
            return to_text(bytes([value & 0xFF]))
    return f"0x{value:0{2 * size}X}"


def value_text(course: Course, subject: str | int, value: int, size: int) -> str:
    """Return a value as in `0x0691 = 1681`, with its signed reading and its meaning where it has them."""
    while not fits(value, 8 * size):
        size *= 2
    unsigned = value % 256**size
    notes = []
    if value >= 256**size // 2:
        notes.append(str(signed(value, size)))
    if size == 1 and 32 <= value < 127:
        notes.append(repr(chr(value)))
    if meaning := course.meaning(subject, unsigned):
        notes.append(meaning)
    text = f"0x{unsigned:0{2 * size}X} = {value}"
    return f"{text} ({', '.join(notes)})" if notes else text


def expression_text(course: Course, expression: Expression, style: str = "x") -> str:
    """Return an expression's value in hex and decimal, and then in binary or as a character if asked."""
    value, size = expression.value(), expression.size
    subject = linear_address(course.machine, expression.pointer) if expression.pointer else expression.register
    text = value_text(course, subject, value, size)
    return f"{text} = {item_text(value % 256**size, size, style)}" if style in ("t", "c") else text
