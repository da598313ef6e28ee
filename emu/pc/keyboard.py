"""The keyboard: IRQ 1 and port 60h, the BIOS's buffer, and INT 16h.

Reference: DOSBox, src/hardware/keyboard.cpp and src/ints/bios_keyboard.cpp.
Not emulated: the numeric keypad, the lock keys, and commands to the controller.
"""

from typing import NamedTuple

from emu.cpu import NEVER
from emu.pc.device import BIOS_DATA, MILLISECOND, Blocked, Device, reads, service
from emu.pc.interrupts import FIRST_IRQ_VECTOR, KEYBOARD_IRQ
from emu.pc.keys import ALT, CTRL, EXTENDED, OTHER_CASE, RIGHT_SHIFT, SHIFT, WITH_ALT, WITH_CTRL, Key
from emu.x86.registers import Flag

_BREAK = 0x80  # in a scan code, says that the key was released
_SHIFT_STATE, _HEAD, _TAIL = BIOS_DATA + 0x17, BIOS_DATA + 0x1A, BIOS_DATA + 0x1C
_LEFT_KEYS_HELD, _KEYBOARD_TYPE = BIOS_DATA + 0x18, BIOS_DATA + 0x96
_BUFFER_START, _BUFFER_END = BIOS_DATA + 0x80, BIOS_DATA + 0x82
_BUFFER_KEYS = 16
_ENHANCED = 0x10
_LEFT_KEY_BITS = {CTRL: 1, ALT: 2}
_SHIFT_BITS = {RIGHT_SHIFT: 1, SHIFT: 2, CTRL: 4, ALT: 8}
_EITHER_SHIFT, _CAPS_LOCK = 0x03, 0x40
_TAP_TIME = 60 * MILLISECOND  # longer than a timer tick, for games that look at held keys once a tick
_REPEAT_DELAY, _REPEAT_INTERVAL = 500 * MILLISECOND, 33 * MILLISECOND
_LAST_OLD_CODE = 0x84  # the keyboard of the PC/AT had none higher


class _Event(NamedTuple):
    """One byte from the keyboard."""

    code: int
    word: int = 0  # for the BIOS buffer
    is_shifted: bool = False  # whether the word was typed with Shift
    gap: int = MILLISECOND  # before the next event, if the program watches the hardware


def _after_key(state: int, code: int, bits: dict[int, int]) -> int:
    """Return a byte of shift flags as it is after this scan code."""
    bit = bits.get(code & ~_BREAK, 0)
    return state & ~bit if code & _BREAK else state | bit


def _without_extended_mark(word: int) -> int:
    """Return a grey key's word as that of its counterpart on the keypad, and any other as it is."""
    return word & 0xFF00 if word > 0xFF and word & 0xFF == EXTENDED else word


class Keyboard(Device):
    def power_on(self) -> None:
        self._queue: tuple[_Event, ...] = ()
        self._current = _Event(0)
        self._modifiers_held = 0  # as shift flags; the BIOS's own may have been changed by the program
        self._repeating: Key | None = None
        self._next_repeat = NEVER
        self._unread = False
        self._port_was_read = False
        for pointer in (_HEAD, _TAIL, _BUFFER_START):
            self.cpu.set_word(pointer, 0x1E)
        self.cpu.set_word(_BUFFER_END, 0x3E)
        self.memory[_KEYBOARD_TYPE] = _ENHANCED

    # The typing side

    @property
    def hooked(self) -> bool:
        return self.machine.vectors.hooked(FIRST_IRQ_VECTOR + KEYBOARD_IRQ)

    @property
    def sending(self) -> bool:
        return bool(self._queue)

    def press(self, key: Key) -> None:
        """Press a key of the host's keyboard, which has chosen the character and does its own repeating."""
        self._make(key, is_shifted=bool(self._modifiers_held & _EITHER_SHIFT) and key.char > ord(" "))

    def release(self, key: Key) -> None:
        if self._repeating and self._repeating.scan == key.scan:
            self._repeating, self._next_repeat = None, NEVER
        self._send(key, _Event(key.scan | _BREAK))

    def tap(self, key: Key) -> None:
        """Press and release a key, with the modifier that it needs."""
        adds_modifier = self._add_modifier(key)
        self._make(key, key.modifier == SHIFT, _TAP_TIME)
        self.release(key)
        if adds_modifier:
            self.release(Key(key.modifier))

    def hold(self, key: Key) -> None:
        """Press a key, with the modifier that it needs. It repeats until it is let go or another is pressed."""
        self._add_modifier(key)
        self._make(key, key.modifier == SHIFT)
        self._repeating, self._next_repeat = key, self.machine.clock.now + _REPEAT_DELAY

    def let_go(self, key: Key) -> None:
        """Undo `hold`."""
        self.release(key)
        if key.modifier:
            self.release(Key(key.modifier))

    def _add_modifier(self, key: Key) -> bool:
        """Press the key's modifier, unless it has none or that is down. Return whether it was pressed."""
        is_needed = bool(_SHIFT_BITS.get(key.modifier, 0) & ~self._modifiers_held)
        if is_needed:
            self._make(Key(key.modifier))
        return is_needed

    def _make(self, key: Key, is_shifted: bool = False, gap: int = MILLISECOND) -> None:
        """Send a key's make code, which says that it has gone down."""
        self._repeating, self._next_repeat = None, NEVER
        self._send(key, _Event(key.scan, 0 if key.scan in _SHIFT_BITS else key.word, is_shifted, gap))

    def _send(self, key: Key, event: _Event) -> None:
        if not self._queue:
            self.due = self.machine.clock.now
        self._queue += (_Event(EXTENDED), event) if key.is_extended else (event,)
        self._modifiers_held = _after_key(self._modifiers_held, event.code, _SHIFT_BITS)

    def fire(self) -> None:
        """Send the next scan code, or repeat the key that is held."""
        now, hooked = self.machine.clock.now, self.hooked
        watched = hooked or self._port_was_read
        if not self._queue:
            self._repeat(now, has_room=watched or not self._full())
        elif self.machine.pic.busy(KEYBOARD_IRQ) or (self._queue[0].word and self._full() and not watched):
            self.due = now + MILLISECOND  # a PC would drop the key, but pasted text should arrive whole
        else:
            self._current, self._queue, self._unread = self._queue[0], self._queue[1:], True
            gap = self._current.gap if watched else 0
            self.due = now + gap if self._queue else self._next_repeat
            self.machine.pic.request(KEYBOARD_IRQ, None if hooked else self._bios_handler)

    def _repeat(self, now: int, has_room: bool) -> None:
        key = self._repeating
        assert key  # nothing else falls due while the queue is empty
        self.due = now + _REPEAT_INTERVAL
        if has_room:
            self._make(key, key.modifier == SHIFT)
        self._repeating, self._next_repeat = key, now + _REPEAT_INTERVAL

    # The program's side

    @service(FIRST_IRQ_VECTOR + KEYBOARD_IRQ)
    def _bios_handler(self) -> None:
        """Do what the BIOS does for IRQ 1: update the shift flags, and put the key in the buffer."""
        event = self._current
        for address, bits in ((_SHIFT_STATE, _SHIFT_BITS), (_LEFT_KEYS_HELD, _LEFT_KEY_BITS)):
            self.memory[address] = _after_key(self.memory[address], event.code, bits)
        if event.word:
            self._store(self._with_modifiers(event))

    def _with_modifiers(self, event: _Event) -> int:
        """Return a key's word under the BIOS's shift flags, which a program may have changed."""
        state, word = self.memory[_SHIFT_STATE], event.word
        if state & _SHIFT_BITS[ALT] and word in WITH_ALT:
            return WITH_ALT[word]
        if state & _SHIFT_BITS[CTRL] and word in WITH_CTRL:
            return WITH_CTRL[word]
        if bool(state & _EITHER_SHIFT) != event.is_shifted:
            word = OTHER_CASE.get(word, word)
        if state & _CAPS_LOCK and chr(word & 0xFF).isalpha():
            word = OTHER_CASE.get(word, word)
        return word

    @reads(0x60)
    def _data(self, _: int) -> int:
        if not self.hooked:
            self.machine.scripted_input.note_poll()
        self._port_was_read, self._unread = True, False
        return self._current.code

    @reads(0x64)
    def _status(self, _: int) -> int:
        self.machine.scripted_input.note_poll()
        return 0x1D if self._unread else 0x1C

    def _after(self, pointer: int) -> int:
        """Return the next value of the buffer's head or tail. The buffer is a ring."""
        following = self.cpu.word(pointer) + 2
        return following if following < self.cpu.word(_BUFFER_END) else self.cpu.word(_BUFFER_START)

    def _full(self) -> bool:
        return self._after(_TAIL) == self.cpu.word(_HEAD)

    def _store(self, word: int) -> None:
        if not self._full():
            self.cpu.set_word(BIOS_DATA + self.cpu.word(_TAIL), word)
            self.cpu.set_word(_TAIL, self._after(_TAIL))

    def buffered(self) -> int | None:
        """Return the first word in the BIOS's buffer, or None if that is empty."""
        head = self.cpu.word(_HEAD)
        return None if head == self.cpu.word(_TAIL) else self.cpu.word(BIOS_DATA + head)

    def peek(self) -> int | None:
        """Return the next key for a program that polls, or None."""
        word = self.buffered()
        if word is None:
            self.machine.scripted_input.note_poll()
        return word

    def _take(self) -> int:
        word = self.buffered()
        if word is None:
            raise Blocked
        self.cpu.set_word(_HEAD, self._after(_HEAD))
        self.machine.after_input.emit(word & 0xFF)
        return word

    def read(self) -> int:
        """Take the next key as DOS gives it, with 0 for a key that has no character. Raise Blocked if there is none."""
        return _without_extended_mark(self._take())

    def flush(self) -> None:
        self.cpu.set_word(_HEAD, self.cpu.word(_TAIL))

    def _drop_new_keys(self) -> None:
        """Drop F11 and the other keys that came with the 101-key keyboard, as functions 00h and 01h do."""
        for _ in range(_BUFFER_KEYS):
            if (self.buffered() or 0) >> 8 <= _LAST_OLD_CODE:
                return
            self.cpu.set_word(_HEAD, self._after(_HEAD))

    @service(0x16, 0x00)
    def _read_old_key(self) -> None:
        self._drop_new_keys()
        self.regs.ax = self.read()

    @service(0x16, 0x10)
    def _read_key(self) -> None:
        self.regs.ax = self._take()

    @service(0x16, 0x01, 0x11)
    def _check_key(self) -> None:
        regs = self.regs
        word = self.peek()
        if word is not None and regs.ah == 0x01:
            self._drop_new_keys()
            word = self.buffered()
            word = word and _without_extended_mark(word)
        regs.set_flag(Flag.ZF, word is None)
        if word is not None:
            regs.ax = word

    @service(0x16, 0x02, 0x12)
    def _shift_state(self) -> None:
        self.machine.scripted_input.note_poll()
        self.regs.al = self.memory[_SHIFT_STATE]
        if self.regs.ah == 0x12:
            self.regs.ah = self.memory[_LEFT_KEYS_HELD] & 3

    @service(0x16, 0x03)
    def _set_repeat_rate(self) -> None:
        """Accept a repeat rate and ignore it, since the host's keyboard does the repeating."""

    @service(0x16, 0x05)
    def _push_key(self) -> None:
        self.regs.al = 1 if self._full() else 0
        self._store(self.regs.cx)
