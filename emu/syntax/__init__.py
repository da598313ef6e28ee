"""The one model of assembly source: tokens, statements and symbols, read from text in memory.

`lexer` splits a line into tokens, and `statement` sorts them into a label, an operation and operands. A reader, in
`nasm_reader` or `masm`, then expands the macros and fills in the lines and the names of `symbols`. Start at `parser`.

Reading opens no file and never raises on bad text, so an editor can use it on a line that is half typed.
"""
