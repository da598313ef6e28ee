"""Decides which kind of program a MASM source makes, and writes the NASM that lays its segments out."""

from emu.syntax import keywords
from emu.syntax.lexer import Dialect
from emu.syntax.masm.data import SEGMENT_SIZE
from emu.syntax.masm.declarations import Declarations
from emu.syntax.masm.names import DGROUP, MasmError, Segment, nasm_name
from emu.syntax.masm.operand_values import Value

_COM, _BOOT, _BIN = 0x100, 0x7C00, 0  # the origin of each kind of flat program. The last is emu8086's own, with no PSP
MAKE_DIRECTIVES = ("make_exe", "make_com", "make_boot", "make_bin")  # emu8086's, written as `#make_com#`


class Layout:
    """Follows the segments through the second pass. Each method returns lines of NASM.

    An .exe keeps its segments, for the linker. Any other kind of program is *flat*: it is one image, which NASM places
    at its origin.
    """

    def __init__(self, declared: Declarations, dialect: Dialect) -> None:
        self._segments, self._evaluator = declared.segments, declared.evaluator
        self._is_emu8086 = dialect is Dialect.EMU8086
        origin = self._evaluator.origin = _origin_of(declared)
        self.is_flat, self._has_free_origin = origin is not None, origin == _BIN
        self.filled: set[Segment | None] = set()  # the segments that have anything in them so far
        self._section = ""  # the line that opened the present one
        self._code_directives = 0  # the `.CODE` lines so far
        self._all_code_directives = sum(step.directive == ".code" for step in declared.steps)

    def header(self) -> list[str]:
        """Return the lines that go on top. Call it last, when it is known which start labels are needed."""
        segments = list(self._segments.values())
        if self.is_flat:
            starts = [f"{segment.start_label} equ $$" for segment in segments if segment.needs_start_label]
            return [f"org 0{self._evaluator.origin:X}h", *starts]
        lines: list[str] = []
        groups: dict[str, list[str]] = {}
        for segment in sorted(segments, key=lambda segment: segment.class_name == "STACK" and segment.group == DGROUP):
            is_named_stack = self._is_emu8086 and segment.name.lower() == "stack" and segment.has_data
            attributes = f"{'stack' if is_named_stack else segment.combine} align={segment.alignment}"
            class_name = f" class={segment.class_name}" if segment.class_name else ""
            lines.append(f"segment {nasm_name(segment.name)} {attributes}{class_name}")
            if segment.needs_start_label:
                lines.append(f"{segment.start_label}:")
            if segment.group:
                groups.setdefault(segment.group, []).append(nasm_name(segment.name))
        return lines + [f"group {nasm_name(group)} {' '.join(members)}" for group, members in groups.items()]

    def enter(self, segment: Segment) -> list[str]:
        """Switch to a segment. In a flat program, MASM moves `.DATA` after the code, and emu8086 leaves it in place."""
        if not self.is_flat:
            section = f"segment {nasm_name(segment.name)}"
        elif segment.group == DGROUP and not self._is_emu8086:
            section = "section .data align=2"
        else:
            section = "section .text"
        is_new, self._section = section != self._section, section
        return [section] if is_new else []

    def stack(self, size: int) -> list[str]:
        """Make room for the stack. A flat program's is at the top of its segment, and needs none."""
        if not 0 <= size <= SEGMENT_SIZE:
            raise MasmError(f"a stack holds at most {SEGMENT_SIZE:,} bytes")
        return [] if self.is_flat else [*self.enter(self._segments["stack"]), f"resb {size}"]

    def data_or_code(self, directive: str) -> list[str]:
        """Translate `.DATA` or `.CODE`. In a flat program, emu8086 jumps from the one to the other."""
        if not self.is_flat or not self._is_emu8086:
            return []
        if directive == ".code":
            self._code_directives += 1
            return [f"..@{self._code_directives}.code:"]
        is_code_ahead = self._code_directives < self._all_code_directives
        return [f"jmp ..@{self._code_directives + 1}.code"] if is_code_ahead else []

    def move_to(self, target: Value, segment: Segment | None) -> list[str]:
        """Translate ORG, which can only move forwards."""
        if self._has_free_origin and not self.filled and target.number is not None:
            self._evaluator.origin = target.number % SEGMENT_SIZE
        origin = self._evaluator.origin or 0
        if (segment is None and not self.is_flat) or (target.number == origin and segment not in self.filled):
            return []
        if target.number is not None and target.number <= origin:
            raise MasmError("this ORG goes back over what is already assembled", "remove it, or what stands above it")
        if (target.number or 0) >= SEGMENT_SIZE:
            raise MasmError(f"a segment ends at {SEGMENT_SIZE - 1:X}h")
        return [f"times {self._evaluator.position(target)} - {origin} - ($ - $$) db 0"]


def _origin_of(declared: Declarations) -> int | None:
    """Return the origin of a flat program, or None if the source makes an .exe.

    The signs are emu8086's `#make_...#` lines, the model, the first ORG and the segments.
    """
    steps = declared.steps
    directives = {step.directive for step in steps}
    settings = (step.statement.code.strip("# ").lower() for step in steps if not step.directive)
    made = next((setting for setting in settings if setting in MAKE_DIRECTIVES), "")
    org = next((step for step in steps if step.directive == "org"), None)
    origin = org.statement.tokens[-1].value if org else None
    filled = [segment for segment in declared.segments.values() if segment.has_code or segment.has_data]
    instructions = (step.statement for step in steps if step.directive in keywords.INSTRUCTIONS)
    loads_data_segment = any("@data" in map(str.lower, statement.words) for statement in instructions)

    if made == "make_boot" or origin == _BOOT:
        return _BOOT
    if made == "make_exe" or ("segment" in directives and (len(filled) > 1 or "extrn" in directives)):
        return None
    if made == "make_com" or (declared.model == "tiny" and (org or not loads_data_segment)):
        return _COM
    if org and origin == _COM:
        if org.segment and (not org.segment.has_code or (loads_data_segment and ".stack" in directives)):
            return None  # the ORG only places something in its segment
        return _COM
    if "segment" in directives or declared.model:
        return None
    may_end_in_return = "ret" in directives and "hlt" not in directives  # only a .com has somewhere to return to
    return _COM if may_end_in_return and not org else _BIN
