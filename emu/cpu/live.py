"""Says where each register's low word is in `Cpu.words`, a live view of Unicorn's own CPUX86State.

A hook that runs before every instruction reads registers there, since Unicorn's API is too slow for it.
"""

from emu.x86.registers import SEGMENTS, WIDE

# CPUX86State has 8 bytes for each general register, and from its byte 184, 24 bytes for each segment register.
_WORDS_PER_REGISTER, _FIRST_SEGMENT, _WORDS_PER_SEGMENT = 4, 92, 12
INDEX = {
    **{name[1:]: _WORDS_PER_REGISTER * number for number, name in enumerate(WIDE[:8])},
    **{name: _FIRST_SEGMENT + _WORDS_PER_SEGMENT * number for number, name in enumerate(SEGMENTS)},
}
AX, CX, DX, BX, SP, BP, SI, DI, ES, CS, SS, DS, FS, GS = INDEX.values()
