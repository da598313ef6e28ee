"""Advice on single lines that are written for C or MASM, in a source that is otherwise NASM's."""

from emu.toolchain.advice.patterns import rule

_COMPARISON = "=|==|!=|<|<=|>|>="
_INCLUDE = "NASM includes a file with `%include`"
_CALL = "`call` takes only the routine's label, and any arguments are put in registers or pushed before it"
_NO_EQUALS = "a constant is defined with `equ`, and a variable with `db` or `dw`"
_NO_PTR = "NASM has no `ptr`, which is MASM's"
_NO_OFFSET = "NASM has no `offset`, which is MASM's: a name alone is its address"
_COMPARES = "`cmp` only compares, and a jump after it, such as `je`, `jl` or `jg`, says what is asked"
_NO_ENDS = "`endp` and `ends` are MASM's, and NASM needs neither"

_FROM_C = [
    rule("# {word:include|define} {text}", "NASM writes `%{word}`, where C has `#{word}`", "%{word} {text}"),
    rule("{place} + +", "`inc` adds 1", "inc {place}"),
    rule("{place} - -", "`dec` takes 1 away", "dec {place}"),
    rule("{place} + = {text}", "`add` adds to a register or a variable", "add {place}, {text}"),
    rule("{place} - = {text}", "`sub` takes from a register or a variable", "sub {place}, {text}"),
    rule("{place} = {text}", "`mov` gives a register or a variable its value", "mov {place}, {text}"),
    rule("{label} = {value} ...", _NO_EQUALS, "{label} equ {value}"),
    rule("{label} = {start:-|$|(|{|[} ...", _NO_EQUALS, "{label} equ {start}"),
    rule("... {verb:mov|add|sub} {operand} = ...", "operands are parted by a comma", "{verb} {operand},"),
    rule("... cmp|if {place} " + _COMPARISON + " ...", _COMPARES, "cmp {place},"),
    rule("... cmp|if ( {place} " + _COMPARISON + " {operand} )", _COMPARES, "cmp {place}, {operand}"),
    rule("{verb:call} {symbol} ( ... )", _CALL, "{verb} {symbol}"),
    rule("{symbol} ( )", _CALL, "call {symbol}"),
    rule("{operation} to {symbol}", "a jump takes only the label to go to", "{operation} {symbol}"),
]
_FROM_MASM = [
    rule("include {value}", _INCLUDE, "%include {value}"),
    rule("include {text}", _INCLUDE, '%include "{text}"'),
    rule("%include {unknown}", "the file's name goes in quotes", '%include "{unknown}"'),
    rule("{name} proc ...", "`proc` is MASM's, and in NASM a routine is just a label", "{name}:"),
    rule("endp|ends {text}", _NO_ENDS, ""),
    rule("{name} endp|ends", _NO_ENDS, ""),
    rule("end {name}", "`end` is MASM's, and NASM needs none", ""),
    rule(".model|.stack|assume {text}", "this directive is MASM's, and a .com program in NASM needs none", ""),
]
RULES = [*_FROM_C, *_FROM_MASM]

# The rules for a line that has a real instruction or directive, and so is not prose
OPERAND_RULES = [
    rule("... {size} ptr {symbol} ...", _NO_PTR, "{size} [{symbol}]"),
    rule("... {size} ptr ...", _NO_PTR, "{size}"),
    rule("... offset {name} ...", _NO_OFFSET, "{name}"),
    rule("... offset [ {symbol} ] ...", _NO_OFFSET, "{symbol}"),
    rule(
        "... {unknown:size|sizeof|length|lengthof|len} {symbol} ...",
        "NASM has no `{unknown}`: on the line after the data, `{symbol}_bytes equ $-{symbol}` measures it",
    ),
    rule("... {data} {operand} dup ( {text} )", "NASM has `times` for MASM's `dup`", "times {operand} {data} {text}"),
    rule("... {data} ? ...", "give a first value in place of MASM's `?`", "{data} 0"),
]
