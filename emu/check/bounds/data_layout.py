"""Works out each variable's *reach*: the addresses that may be meant by an offset from its label.

That is often more than its own declaration. The rows of a table, the fields of a record, and a buffer with its size in
front each have several labels, and belong together. To leave the reach is an overrun.
"""

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

from emu.check.program_source import ProgramSource
from emu.syntax.symbols import full_name
from emu.toolchain.debug_info import Variable, variables
from emu.toolchain.sourcemap import Label, Line
from emu.x86.addresses import SEGMENT_SIZE, linear

# Parts of a label's name: the number in `row2`, and the word that makes `table_end` the end of `table`
_NUMBERING = re.compile(r"_?\d+")
_END = re.compile(r"_?(end|last|stop|fin)_?", re.I)

_LINE_ENDS = b"\r\n$ \0"
_FILLERS = b"\0 $?0*#_-.xX:"  # what people put in room that the program is to fill, as in `db "__:__"`


@dataclass(eq=False)
class Block:
    """A variable: the memory that a label of data names, with the neighbours that it touches."""

    name: str
    segment: int
    start: int
    stop: int
    declared: Variable | None = None  # None for a label that only marks a place, such as the end of the program
    initial_bytes: bytes = b""
    previous: "Block | None" = None
    following: "Block | None" = None

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def offset(self) -> int:
        return self.start - linear(self.segment)

    @property
    def line(self) -> Line | None:
        """The first line of its declaration."""
        return self.declared.directives[0].line if self.declared else None

    @cached_property
    def item_size(self) -> int:
        """The size of its items, or 0 if they differ."""
        return self.declared.item_size if self.declared else 0

    @property
    def is_scalar(self) -> bool:
        """Whether it is a single number."""
        return 0 < self.size == self.item_size

    @cached_property
    def is_text(self) -> bool:
        return bool(self.declared and self.declared.has_string)

    @cached_property
    def holds_addresses(self) -> bool:
        return bool(self.declared and self.declared.holds_addresses)

    @cached_property
    def is_blank(self) -> bool:
        """Whether it starts as room to be filled in, perhaps with a line's end after it."""
        return not self.initial_bytes.rstrip(_LINE_ENDS).strip(_FILLERS)

    @property
    def holds_words(self) -> bool:
        """Whether it is an array of words. Two words do not count, since they may be one fixed-point number."""
        return self.size > 4 and self.item_size == 2 and not self.is_text


class DataLayout:
    """All of a program's variables, as blocks in the order of their addresses."""

    def __init__(self, source: ProgramSource) -> None:
        self._source, self._map = source, source.map
        self.blocks = [self._block_for(variable) for variable in variables(source.map)]
        self._starts = [block.start for block in self.blocks]
        self._by_name = {(block.line.file, block.name): block for block in self.blocks if block.line}
        self.reach, self._labelled = cache(self._find_reach), cache(self._find_labelled)
        for block, following in pairwise(self.blocks):
            if block.stop == following.start:
                block.following, following.previous = following, block

    def _block_for(self, variable: Variable) -> Block:
        span = variable.span
        initial_bytes = self._source.as_loaded(span.start, min(len(span), SEGMENT_SIZE))
        return Block(variable.name, variable.label.segment, span.start, span.stop, variable, initial_bytes)

    def block_at(self, address: int) -> Block | None:
        index = bisect_right(self._starts, address) - 1
        return self.blocks[index] if index >= 0 and address < self.blocks[index].stop else None

    def named(self, name: str, line: Line) -> Block | None:
        """Return what a name on a line of code stands for, if it is a label of data."""
        name = full_name(name, self._map.source_line(line).scope)
        if block := self._by_name.get((line.file, name)):  # two modules may each have a variable of that name
            return block
        label = self._map.labels.get(name)
        return self._labelled(label) if label else None

    def _find_labelled(self, label: Label) -> Block | None:
        """Return the block that a label names. One with no data of its own gets a block that declares nothing."""
        block = self.block_at(label.address)
        if block and block.name == label.name:
            return block
        if self._map.is_code(label.address):
            return None
        return Block(label.name, label.segment, label.address, block.stop if block else label.address)

    def is_used(self, block: Block) -> bool:
        """Return whether the source uses a variable's name after defining it."""
        return block.name in self._source.references.used

    # What belongs together

    def _find_reach(self, block: Block) -> range:
        """Return all the addresses that may be meant by an offset from a label. `reach` is this, with a cache."""
        if not block.declared:  # it heads a group, or ends one, or starts free memory
            return range(linear(block.segment), linear(block.segment, SEGMENT_SIZE))
        return range(self._first_part(block).start, max(self._last_part(block).stop, self.stated_end(block)))

    def _first_part(self, block: Block) -> Block:
        """Return the first of the neighbours that belong with a variable."""
        previous = block.previous
        if not previous:
            return block
        if block.is_scalar:  # a field of a record, or the end of whatever lies before
            return self._records[previous][0]
        # Digits are stored backwards from whatever follows their buffer.
        if ((block.is_blank or block.is_text) and previous.is_blank) or _END.search(block.name):
            return previous
        return self._tables[block][0]

    def _last_part(self, block: Block) -> Block:
        """Return the last of the neighbours that belong with a variable."""
        last = self._records[block][-1]
        if last.following and last.stop - block.start <= 2 and _is_header(block, last.following):
            last = last.following
        return self._tables[last][-1]

    def _groups(self, belong_together: Callable[[Block, Block], bool]) -> dict[Block, list[Block]]:
        """Return, for each block, the run of neighbours that it is in."""
        groups: dict[Block, list[Block]] = {}
        for block in self.blocks:
            previous = block.previous
            groups[block] = groups[previous] if previous and belong_together(previous, block) else []
            groups[block].append(block)
        return groups

    @cached_property
    def _records(self) -> dict[Block, list[Block]]:
        """The runs of single numbers, which may be the fields of a record, or the halves of a long number."""
        return self._groups(lambda first, second: first.is_scalar and second.is_scalar)

    @cached_property
    def _tables(self) -> dict[Block, list[Block]]:
        """The runs of arrays that are the rows of one table."""
        return self._groups(self._are_rows)

    def _are_rows(self, first: Block, second: Block) -> bool:
        """Return whether two neighbours are rows of one table, with a label each."""
        if first.item_size != second.item_size or second.is_scalar:
            return False
        stem = _NUMBERING.sub("", second.name)
        is_numbered = _NUMBERING.sub("", first.name) in (stem, f"{stem}s")
        if not self.is_used(second):
            return first.size == second.size or (is_numbered and not second.is_text)
        others = filter(None, (first.previous, second.following))
        has_third = any((_NUMBERING.sub("", row.name), row.size) == (stem, first.size) for row in others)
        return is_numbered and has_third and first.size == second.size

    def stated_end(self, block: Block) -> int:
        """Return where the source says that a variable ends: by local labels, `$ - name`, or a label `name_end`."""
        ends = [self._fields[block][-1].stop, self._end_labels.get(block.name, 0)]
        for line, end in self._source.references.subtracted.get(block.name, ()):
            if end in self._map.labels:
                ends.append(self._map.labels[end].address)
            elif end == "$":
                part: Block | None = block
                while part and part.line and part.line.file == line.file and part.line.number <= line.number:
                    ends.append(part.stop)
                    part = part.following
        return max(ends)

    @cached_property
    def _fields(self) -> dict[Block, list[Block]]:
        """The runs of a variable and its local labels, which are its fields. A routine's local labels are apart."""

        def have_one_owner(first: Block, second: Block) -> bool:
            owner = self._map.labels.get(first.name.partition(".")[0])
            return bool(owner and second.name.startswith(f"{owner.name}.") and not self._map.is_code(owner.address))

        return self._groups(have_one_owner)

    @cached_property
    def _end_labels(self) -> dict[str, int]:
        """The end that a label gives to a variable, by its name: `table_end` or `last_table` gives that of `table`."""
        ends = {}
        for name, label in self._map.labels.items():
            block = self.block_at(label.address)
            for word in _END.finditer(name):
                stem = name[: word.start()] + name[word.end() :]
                ends[stem] = block.stop if block and block.name == name else label.address
        return ends


def _is_header(head: Block, text: Block) -> bool:
    """Return whether one variable gives the size of the next, as in a DOS buffer or a counted string."""
    size, *typed = head.initial_bytes  # in a DOS buffer, a second byte is to count what is typed
    if head.item_size != 1 or text.item_size != 1 or text.size < 2:
        return False
    if text.is_blank:
        return not typed or typed[0] in _FILLERS
    return not typed and text.is_text and 0 <= text.size - size <= 2
