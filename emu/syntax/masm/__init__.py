"""The front end for MASM, TASM and emu8086. It reads their source into the one model, and translates it to NASM.

`reader` drives two passes. The first, `declarations`, expands the `macros` and learns the `names`. The second,
`to_nasm`, writes NASM by way of `layout`, `data`, `instructions` and `operand_values`. Whatever lies outside the part
of the language that coursework uses is refused at its line.
"""

from pathlib import Path

EMU8086_LIBRARY = Path(__file__).with_name("emu8086.inc")
