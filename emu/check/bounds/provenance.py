"""Tracks pointer provenance: which variable each address in a register or in memory was made from.

`mov si, list` gives SI a *tag* that names `list` (see `tags.py`). The tag goes wherever the address is copied, and
stays on it when a number is added or subtracted. Any other result has no tag.
"""

from collections.abc import Callable
from functools import partial

from emu.check.bounds.data_layout import Block
from emu.check.bounds.tags import REGISTER_KEYS, Named, Tag, Tags
from emu.check.skips import Skip
from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import Callback, Instrumented
from emu.check.uninitialised.shadow import keys_within
from emu.x86.addresses import linear
from emu.x86.decode import Immediate, MemoryOperand, Operand, Register, decode
from emu.x86.effects import Flow, Place
from emu.x86.registers import GENERAL

_UNTAGGED = -100  # the key of a constant or a segment register, which never has a tag


class Provenance(StatefulChecker):
    """Keeps the tags. Make it after the checkers that read them, so that they see each before it changes."""

    in_place = ("tags",)

    def __init__(self, tracer: Tracer, tags: Tags) -> None:
        self.tags, self._named_by = tags.by_key, tags.named_by
        self._before_skip: dict[int, int] = {}  # what each tagged word of memory held when a skip began
        super().__init__(tracer)
        tracer.lost_track.subscribe(self.forget)
        tracer.host_set.subscribe(self._on_host_set)
        tracer.host_stored.subscribe(self._on_host_store)
        tracer.skipping.subscribe(self._on_skipping)

    # What happens untraced only ever removes tags

    def forget(self) -> None:
        self.tags.clear()

    def _on_host_set(self, registers: set[str], _: bool) -> None:
        for name in registers & REGISTER_KEYS.keys():
            self.tags.pop(REGISTER_KEYS[name], None)

    def _on_host_store(self, span: range) -> None:
        for key in keys_within(self.tags, span):
            del self.tags[key]

    def _on_skipping(self, skip: Skip) -> None:
        self._before_skip = {key: self.cpu.word(key) for key in self.tags if key >= 0} if skip.region.stores else {}

    def after_skip(self, skip: Skip) -> None:
        """Drop the tag of whatever may hold something else by now."""
        for name in GENERAL:
            if name in skip.changed and not skip.has_only_moved(name):
                self.tags.pop(REGISTER_KEYS[name], None)
        for address, word in self._before_skip.items():
            if self.cpu.word(address) != word:
                self.tags.pop(address, None)

    # What each instruction does to the tags

    def instrument_values(self, traced: Instrumented) -> None:
        instruction, named = traced.instruction, self._named_by(traced.instruction)
        flows = [flow for flow in traced.effects.flows if _may_hold_address(flow.target)]
        for place in traced.effects.writes:
            if isinstance(place, MemoryOperand) and place.size == 1:
                self.tracer.add_callback(traced, place, self._on_byte_store)
        match instruction.mnemonic, instruction.operands:
            case "cmp", [Register(name), _] if named.immediate and name in GENERAL:
                if decode(self.memory, instruction.end).mnemonic in ("je", "jne"):
                    traced.callbacks.append(partial(self._on_arrival_test, name, named.immediate))
            case "xchg" | "pusha" | "popa", _ if len(flows) > 1:
                traced.callbacks.append(self._copying_at_once(traced, flows))
            case _:
                for flow in flows:
                    self._follow(traced, flow, named)

    def _follow(self, traced: Instrumented, flow: Flow, named: Named) -> None:
        """Add the callback that gives one of an instruction's results its tag. `x86/effects.py` defines a `Flow`."""
        target, mnemonic, callbacks = flow.target, traced.instruction.mnemonic, traced.callbacks
        assert target
        source = flow.sources[-1] if flow.sources else None
        match flow.rule, mnemonic, source:
            case _ if target.size == 1:  # half of a register is replaced
                self._set_tag(traced, target, None)
            case "copy", _, Immediate():
                self._set_tag(traced, target, named.immediate)
            case "copy", _, MemoryOperand() as place if variable := _contents_loaded(place, named):
                contents = Tag(variable, loaded_at=traced.address)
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

    # In the callbacks below, an operand's key is `register or at`: that of its register, or else its address in memory.

    def _set_tag(self, traced: Instrumented, target: Place, tag: Tag | None) -> None:
        """Add a callback that gives the target this tag, or none."""
        tags, register = self.tags, _register_key(target)

        def assign(at: int) -> None:
            if tag:
                tags[register or at] = tag
            else:
                tags.pop(register or at, None)

        self.tracer.add_callback(traced, target, assign)

    def _copying(self, target: Place, source: Operand) -> Callback:
        """Return the callback for a copy."""
        tags, target_register, source_register = self.tags, _register_key(target), _register_key(source)
        if not (target_register or source_register):
            locate_target, locate_source = self._key(target), self._key(source)
            return lambda _: self._put(locate_target(), tags.get(locate_source()))

        def copy(at: int) -> None:
            if (source_register or at) in tags:
                tags[target_register or at] = tags[source_register or at]
            elif (target_register or at) in tags:
                del tags[target_register or at]

        return copy

    def _copying_at_once(self, traced: Instrumented, flows: list[Flow]) -> Callback:
        """Return the callback for several copies, which all read their sources before any writes its target."""

        def distance(operand: Operand) -> int:
            """Return how far from `at` an operand lies, as the slots of `pusha` do."""
            return operand.displacement - traced.memory[0].displacement if isinstance(operand, MemoryOperand) else 0

        tags, read = self.tags, [flow.sources[0] for flow in flows]
        sources = [(_register_key(one) if one.size > 1 else _UNTAGGED, distance(one)) for one in read]
        targets = [(_register_key(flow.target), distance(flow.target)) for flow in flows if flow.target]

        def copy(at: int) -> None:
            copied = [tags.get(register or at + offset) for register, offset in sources]
            for (register, offset), tag in zip(targets, copied, strict=True):
                if tag:
                    tags[register or at + offset] = tag
                else:
                    tags.pop(register or at + offset, None)

        return copy

    def _adding(self, target: Place, flow: Flow, subtracts: bool) -> Callback:
        """Return the callback for a sum. An address plus or minus a number is an address, and any other sum is not."""
        tags, register = self.tags, _register_key(target)
        first = _register_key(flow.sources[0])
        second = _register_key(flow.sources[1]) if len(flow.sources) > 1 else _UNTAGGED

        def add(at: int) -> None:
            result, other = tags.get(first or at), tags.get(second or at)
            if result and result.loaded_at:  # a variable's contents are a plain number
                result = None
            if other and not other.loaded_at:
                result = None if subtracts or result else other
            self._put(register or at, result)

        return add

    def _on_byte_store(self, at: int) -> None:
        """Drop the tag of a word, half of which is replaced."""
        self.tags.pop(at, None)
        self.tags.pop(at - 1, None)

    def _on_arrival_test(self, register: str, label: Tag, _: int) -> None:
        """Give a pointer the tag of a label that it is found to have arrived at, since it may go on from there."""
        if self.tracer.value_of(register) == label.variable.offset and REGISTER_KEYS[register] in self.tags:
            self.tags[REGISTER_KEYS[register]] = label

    def _on_loading_contents(self, target: Callable[[], int], contents: Tag, at: int) -> None:
        """Tag what is loaded from the start of a text or table, in case it is then used as an address by mistake."""
        is_unchanged = self.memory.startswith(contents.variable.initial_bytes[:2], at)
        self._put(target(), self.tags.get(at) or (contents if is_unchanged else None))

    def _key(self, operand: Operand) -> Callable[[], int]:
        """Return a function that gives an operand's key."""
        if isinstance(operand, MemoryOperand):
            return self.tracer.locator(operand)
        key = _register_key(operand)
        return lambda: key

    def _put(self, key: int, tag: Tag | None) -> None:
        if tag:
            self.tags[key] = tag
        else:
            self.tags.pop(key, None)


def _register_key(operand: Operand) -> int:
    """Return the key of an operand that is not in memory, or 0 for one that is."""
    if isinstance(operand, MemoryOperand):
        return 0
    return REGISTER_KEYS.get(operand.name, _UNTAGGED) if isinstance(operand, Register) else _UNTAGGED


def _may_hold_address(place: Operand | None) -> bool:
    """Return whether an operand has a key: a general register or a part of one, or at least a word of memory."""
    if isinstance(place, Register):
        return place.name in REGISTER_KEYS and place.name != "sp"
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
