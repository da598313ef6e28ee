"""Tracks pointer provenance: which variable each address in a register or in memory was made from.

`mov si, list` gives SI a *tag* that names `list`. The tag goes wherever the address is copied, and stays on it when a
number is added or subtracted. Any other result has no tag. `accesses.py` checks each access against its tag.
"""

from collections.abc import Callable
from functools import partial

from emu.check.bounds.data_layout import Block
from emu.check.bounds.labels import Labels, Named, Pointer
from emu.check.skips import Skip
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Callback, Instrumented
from emu.x86.addresses import linear
from emu.x86.decode import Immediate, MemoryOperand, Operand, Register, decode
from emu.x86.effects import Flow, Place
from emu.x86.registers import LAYOUT, WIDE

# A word of memory has its address as its key. The registers have negative keys, and a part has the key of the whole.
KEYS = {name: -1 - offset // 4 for name, (offset, _) in LAYOUT.items() if offset < 4 * WIDE.index("eflags")}

_NOWHERE = -100  # a key that never has a tag
_TAGGED_REGISTERS = ("ax", "bx", "cx", "dx", "si", "di", "bp")


class Provenance(Checker):
    """Keeps the tags. Make it after the checkers that read them, so that they see each before it changes."""

    in_place = ("tags",)

    def __init__(self, tracer: Tracer, labels: Labels, tags: dict[int, Pointer]) -> None:
        self.tags, self._labels = tags, labels
        self._before_skip: dict[int, int] = {}  # what each tagged word of memory held when a skip began
        super().__init__(tracer)
        tracer.instrumenting_values.subscribe(self._instrument)
        tracer.lost_track.subscribe(self.forget)
        tracer.host_set.subscribe(self._on_host_set)
        tracer.host_stored.subscribe(self._on_host_store)
        tracer.skipping.subscribe(self._on_skipping)
        tracer.resumed.subscribe(self._on_resumed)

    # What happens untraced only ever removes tags

    def forget(self) -> None:
        self.tags.clear()

    def _on_host_set(self, registers: set[str], _: bool) -> None:
        for name in registers & KEYS.keys():
            self.tags.pop(KEYS[name], None)

    def _on_host_store(self, span: range) -> None:
        for address in span if len(span) < len(self.tags) else list(filter(span.__contains__, self.tags)):
            self.tags.pop(address, None)

    def _on_skipping(self, skip: Skip) -> None:
        self._before_skip = {key: self.cpu.word(key) for key in self.tags if key >= 0} if skip.region.stores else {}

    def _on_resumed(self, skip: Skip) -> None:
        """Drop the tag of whatever may hold something else by now."""
        for name in _TAGGED_REGISTERS:
            if name in skip.lost and not skip.has_only_moved(name):
                self.tags.pop(KEYS[name], None)
        for address, word in self._before_skip.items():
            if self.cpu.word(address) != word:
                self.tags.pop(address, None)

    # What each instruction does to the tags

    def _instrument(self, traced: Instrumented) -> None:
        instruction, named = traced.instruction, self._labels.named_by(traced.instruction)
        flows = [flow for flow in traced.effects.flows if _may_hold_address(flow.target)]
        match instruction.mnemonic, instruction.operands:
            case "cmp", [Register(name), _] if named.immediate and name in _TAGGED_REGISTERS:
                if decode(self.memory, instruction.end).mnemonic in ("je", "jne"):
                    traced.callbacks.append(partial(self._on_arrival_test, name, named.immediate))
            case "xchg" | "pusha" | "popa", _ if len(flows) > 1:
                traced.callbacks.append(self._copying_at_once(flows))
            case _:
                for flow in flows:
                    self._follow(traced, flow, named)

    def _follow(self, traced: Instrumented, flow: Flow, named: Named) -> None:
        """Add the callback that gives one of an instruction's results its tag."""
        target, mnemonic, callbacks = flow.target, traced.instruction.mnemonic, traced.callbacks
        assert target
        source = flow.sources[-1] if flow.sources else None
        match flow.rule if target.size > 1 else "", mnemonic, source:
            case "copy", _, Immediate():
                self._set_tag(traced, target, named.immediate)
            case "copy", _, MemoryOperand() as place if variable := _contents_loaded(place, named):
                contents = Pointer(variable, loaded_at=traced.address)
                callbacks.append(partial(self._on_loading_contents, self._key(target), contents))
            case "copy", _, _ if source and _may_hold_address(source):
                callbacks.append(self._copying(target, source))
            case "add", "lea", _ if named.in_brackets or not flow.sources:
                self._set_tag(traced, target, named.in_brackets)
            case "add", "add" | "sub", Immediate() if named.immediate:
                self._set_tag(traced, target, named.immediate if mnemonic == "add" else None)
            case ("add", "add" | "sub", Immediate()) | ("add", "inc" | "dec", _):
                pass  # the address only moves, and keeps its tag
            case "add", "add" | "sub" | "lea", _:
                callbacks.append(self._adding(target, flow, subtracts=mnemonic == "sub"))
            case _:
                self._set_tag(traced, target, None)

    def _set_tag(self, traced: Instrumented, target: Place, tag: Pointer | None) -> None:
        """Add a callback that gives the target this tag, or none."""
        tags, to = self.tags, _register_key(target)

        def assign(at: int) -> None:
            if tag:
                tags[to or at] = tag
            else:
                tags.pop(to or at, None)

        if isinstance(target, MemoryOperand):
            self.tracer.add_callback(traced, target, assign)
        else:
            traced.callbacks.append(assign)

    def _copying(self, target: Place, source: Operand) -> Callback:
        """Return the callback for a copy. A source in memory must be the instruction's first operand there."""
        tags, to, of = self.tags, _register_key(target), _register_key(source)
        if not (to or of):
            locate = self._key(target)
            return lambda at: self._put(locate(), tags.get(at))

        def copy(at: int) -> None:
            if (of or at) in tags:
                tags[to or at] = tags[of or at]
            elif (to or at) in tags:
                del tags[to or at]

        return copy

    def _copying_at_once(self, flows: list[Flow]) -> Callback:
        """Return the callback for several copies, which all read their sources before any writes its target."""
        sources = [self._key(flow.sources[0] if flow.sources[0].size > 1 else None) for flow in flows]
        targets = [self._key(flow.target) for flow in flows]

        def copy(_: int) -> None:
            for target, tag in zip(targets, [self.tags.get(source()) for source in sources], strict=True):
                self._put(target(), tag)

        return copy

    def _adding(self, target: Place, flow: Flow, subtracts: bool) -> Callback:
        """Return the callback for a sum. An address plus or minus a number is an address, and any other sum is not."""
        tags, to = self.tags, _register_key(target)
        first, second = [*map(_register_key, flow.sources), _NOWHERE][:2]

        def add(at: int) -> None:
            left, right = tags.get(first or at), tags.get(second or at)
            left = None if left and left.loaded_at else left
            if right and not right.loaded_at:
                left = None if subtracts or left else right
            self._put(to or at, left)

        return add

    def _on_arrival_test(self, register: str, label: Pointer, _: int) -> None:
        """Give a pointer the tag of a label that it is found to have arrived at, since it may go on from there."""
        if self.tracer.value_of(register) == label.variable.offset and KEYS[register] in self.tags:
            self.tags[KEYS[register]] = label

    def _on_loading_contents(self, target: Callable[[], int], contents: Pointer, at: int) -> None:
        """Tag what is loaded from the start of a text or table, in case it is then used as an address by mistake."""
        is_unchanged = self.memory.startswith(contents.variable.first_value[:2], at)
        self._put(target(), self.tags.get(at) or (contents if is_unchanged else None))

    def _key(self, operand: Operand | None) -> Callable[[], int]:
        """Return a function that gives an operand's key."""
        if isinstance(operand, MemoryOperand):
            return self.tracer.locator(operand)
        key = KEYS.get(operand.name, _NOWHERE) if isinstance(operand, Register) else _NOWHERE
        return lambda: key

    def _put(self, key: int, tag: Pointer | None) -> None:
        if tag:
            self.tags[key] = tag
        else:
            self.tags.pop(key, None)


def _register_key(operand: Operand) -> int:
    """Return a register's key, or 0 for memory. Then `key or at` is the operand's key in a callback."""
    return KEYS.get(operand.name, _NOWHERE) if isinstance(operand, Register) else 0


def _may_hold_address(place: Operand | None) -> bool:
    """Return whether an operand has a key: a general register or a part of one, or at least a word of memory."""
    if isinstance(place, Register):
        return place.name in KEYS and place.name != "sp"
    return place is not None and place.size >= 2


def _contents_loaded(source: MemoryOperand, named: Named) -> Block | None:
    """Return the variable if an operand is the start of a text or of a table of plain numbers, and so no address."""
    variable = named.in_brackets and named.in_brackets.variable
    if not (variable and variable.declared and variable.size > 2 and source.size > 1) or source.registers:
        return None
    if variable.item_size == 1:
        is_plain = variable.is_text or not variable.holds_addresses
    else:
        is_plain = variable.holds_words and not variable.is_blank and not variable.holds_addresses
    return variable if is_plain and linear(variable.segment, source.displacement & 0xFFFF) == variable.start else None
