"""Advice on lines that NASM cannot take apart: stray characters, and bad comments, labels, strings and numbers."""

import unicodedata
from string import hexdigits

from emu.syntax.keywords import DATA_SIZES, REGISTER_SIZES, SEGMENT_REGISTERS
from emu.syntax.lexer import TokenKind
from emu.syntax.statement import parse_statement
from emu.toolchain.advice.patterns import rule
from emu.toolchain.advice.vocabulary import LINE_STARTERS, OPERAND_COUNTS, OPERATIONS, RESERVED, SYNONYMS
from emu.toolchain.advice.wrong_line import Explanation, WrongLine, is_number, with_value

_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212\u00d7", "''\"\"---x")
# The same characters as Windows-1252 saves them, which reach us as surrogates
_FROM_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252") for byte in b"\x91\x92\x93\x94\x96\x97\xa0\xd7"}
_DIGIT_LOOKALIKES = str.maketrans("oOlI", "0011")
_DECLARING = {*DATA_SIZES, "equ", "times", "incbin"}  # what follows a name that has no colon
_NEVER_LAST = {*"`\\|/*+-!~^&=<>{}", "//"}
_SIZE_FIRST = "a size goes just before the bracket, with no comma"


def _pasted_characters(line: WrongLine) -> Explanation | None:
    """Explain curly quotes, dashes and invisible characters outside strings."""
    odd = [token for token in line.tokens if not token.is_string and _plain(token.text) != token.text]
    if not odd:
        return None
    text = parse_statement(line.statement.replaced((token, _plain(token.text)) for token in odd)).code
    first = next((char for char in odd[0].text if _plain(char) != char), "\0")
    name = unicodedata.name(first.translate(_FROM_WINDOWS), "character").lower()
    return Explanation(f"the line holds a {name}, as text pasted from a document does: retype it", (text,))


def _plain(text: str) -> str:
    """Return a text with ASCII's quotes and dashes, and without invisible characters."""
    normal = unicodedata.normalize("NFKC", text.translate(_FROM_WINDOWS)).translate(_PLAIN)
    return "".join(char for char in normal if unicodedata.category(char) != "Cf")


def _foreign_comment(line: WrongLine) -> Explanation | None:
    """Explain a comment that begins as in another language. `//` before a number divides, and `#5` is a constant."""
    for start in range(len(line.keys)):
        length = 1 if line.keys[start] in ("//", "#") else 2
        marker, remark = line.text(start, start + length), line.text(start + length)
        if marker in ("//", "#", "/*", "\\\\", "->") and not (start and is_number(remark)):
            cause = f"a comment begins with `;`, not `{marker}`"
            return Explanation(cause, (f"{line.text(0, start)} ; {remark}".strip(),))
    return None


def _origin(line: WrongLine) -> Explanation | None:
    """Explain an `org` line that is misspelt, or that lacks its word or its number."""
    words = line.statement.words
    if len(words) == 1 and words[0][:3].lower() == "org" and is_number(words[0][3:]):
        words = ["org", words[0][3:]]
    if words and words[0].lower() in ("0x100", "0x0100", "100h", "0100h") and len(words) == 1:
        if any(other.statement.mnemonic == "org" for other in line.source.lines):
            return None
        return Explanation("the word `org` is missing: a .com program begins with `org 100h`", ("org 100h",))
    if len(words) != 2 or words[0].lower() not in ("org", ".org", "0rg", "og", "orig", "rog", "ogr"):
        return None
    if line.keys not in (["org", words[1].lower()], ["[", "org", words[1].lower(), "]"]):
        return Explanation("this is not how `org` is written", (f"org {words[1]}",))
    if words[1].isidentifier() and not line.is_known(words[1]):
        return Explanation("`org` takes a number, which for a .com program is 100h", ("org 100h",))
    return None


def _bad_label(line: WrongLine) -> Explanation | None:
    """Explain a line number, and a label that begins with a digit or has a space or a hyphen in it."""
    first, keys = line.tokens[0], line.keys
    if first.text.rstrip(".").isdecimal():
        length = 2 if keys[1:2] in ([":"], [")"]) else 1
        if len(keys) == 1 or (keys[length:] and (line.tokens[length].is_name or keys[length] == "[")):
            cause = "a line cannot begin with a number: remove it, or if it is a label, begin it with a letter"
            return Explanation(cause, (line.text(length),))
    end = next((index for index, key in enumerate(keys[:5]) if key == ":" or key in DATA_SIZES), 0)
    if end == 1 and first.kind is TokenKind.NUMBER:
        cause = "a name cannot begin with a digit: rename it here and wherever it is used"
        return Explanation(cause, (f"_{line.code}",))
    parts = [token.text for token in line.tokens[:end] if token.key != "-"]
    if len(parts) < 2 or not first.is_name or "times" in keys or not "".join(parts).lstrip(".").isidentifier():
        return None
    is_instruction = (first.key in OPERATIONS or first.key in SYNONYMS) and line.is_known(parts[1])
    if is_instruction or (keys[end] == ":" and keys[end + 1 :] and keys[end + 1] not in OPERATIONS):
        return None
    name = "".join(parts) if line.is_typed_elsewhere("".join(parts)) else "_".join(parts)
    return Explanation("a name is one word, with no space or hyphen", (line.replacing(slice(end), name),))


def _reserved_name(line: WrongLine) -> Explanation | None:
    """Explain a label that NASM takes for one of its own words, and a use of such a label."""
    for token in line.tokens[1:]:
        if token.key in RESERVED and line.symbol(token.text):
            cause = f"`{token.text}` is a word of NASM's own: rename it here and where it is defined"
            return Explanation(cause, culprit=token)
    name, after = line.tokens[0], line.keys[1:3]
    has_colon = after[:1] == [":"] and after[1:] != ["["]
    if not name.is_name or not (has_colon or _DECLARING.intersection(after[:1])):
        return None
    if name.key in REGISTER_SIZES or name.key in RESERVED or name.key in LINE_STARTERS:
        cause = f"`{name.text}` is a word of NASM's own: rename it here and wherever it is used"
        return Explanation(cause, (line.replacing(name, f"my_{name.text}"),))
    # NASM has far more instructions than we list. If it balks at the plainest of data, the name is one of them.
    is_instruction = name.key in OPERATIONS or (len(line.tokens) == 3 and line.nasm_says.startswith("comma, colon"))
    if is_instruction and not has_colon and not (name.key in DATA_SIZES and after[0] == "times"):
        cause = f"`{name.text}` is also an instruction or directive, so as a name it needs a colon"
        return Explanation(cause, (line.replacing(name, f"{name.text}:"),))
    return None


def _open_string(line: WrongLine) -> Explanation | None:
    """Explain a string that has no closing quote."""
    last = line.tokens[-1]
    if not last.is_string or last.is_closed_string or last.text[0] == "`":
        return None
    quote, text = last.text[0], last.text[1:].rstrip()
    first = next(token for token in line.tokens if token.is_string)
    following = line.statement.text[first.end : first.end + 1]
    if first is not last and quote == first.text[0] == "'" and following.isalpha():
        inside = line.statement.text[first.column + 1 : last.column]
        fix = line.replacing(slice(line.tokens.index(first), None), f'"{inside}"{text}')
        return Explanation("a string that holds an apostrophe goes in double quotes", (fix,))
    if not text:
        return Explanation(f"the last {quote} has no partner", (line.replacing(last, ""),))
    other_quote = "'" if quote == '"' else '"'
    if other_quote in text:
        fix = line.replacing(last, quote + text.replace(other_quote, quote, 1))
        return Explanation("a string must end with the quote that it began with", (fix,))
    inside = text
    while "," in inside and is_number(inside.rpartition(",")[2]):  # as in `db 'Hello, 13, 10`
        inside = inside.rpartition(",")[0]
    fix = line.replacing(last, quote + inside + quote + text[len(inside) :])
    return Explanation(f"the string has no closing {quote}", (fix,))


def _stray_last_token(line: WrongLine) -> Explanation | None:
    """Explain a line that ends in an operator, or an instruction that ends in a colon."""
    if line.keys[-1] in _NEVER_LAST:
        return Explanation(f"the `{line.keys[-1]}` does not belong", (line.text(0, -1),))
    if line.keys[-1] == ":" and (line.mnemonic in OPERATIONS or line.mnemonic in SYNONYMS):
        return Explanation("no `:` ends an instruction", (line.text(0, -1),))
    return None


def _open_bracket(line: WrongLine) -> Explanation | None:
    """Explain a bracket or a parenthesis that has no partner."""
    keys = line.keys
    if keys.count("[") == keys.count("]"):
        return None if keys.count("(") == keys.count(")") else Explanation("each `(` needs its `)`")
    if keys[-2:-1] == ["["] and keys[-1] in SEGMENT_REGISTERS and line.statement.comment:
        cause = "a segment is followed by `:`, and `;` begins a comment"
        fix = f"{line.code}:{line.statement.comment.text[1:].rstrip()}"
        return Explanation(cause, (fix,), line.operands[-1], replaces_comment=True)
    for operand in line.operands:
        if operand.text.count("[") != operand.text.count("]"):
            cause = "the `[` is never closed" if keys.count("[") > keys.count("]") else "the `]` was never opened"
            address = with_value(operand, f"[{operand.value.lstrip('[({').rstrip('])}')}]")
            return Explanation(cause, (line.replacing(operand, address),))
    return None


def _bad_number(line: WrongLine) -> Explanation | None:
    """Explain a number that is misspelt, has a space in it, or is a fraction."""
    for operand in line.operands:
        pieces = [token.text for token in operand.value_tokens]
        joined = "".join(pieces)
        if len(pieces) > 1 and is_number(joined) and not joined.isdecimal() and not line.statement.is_data:
            number = "_".join(pieces) if all(len(piece) > 2 for piece in pieces) else joined  # `_` may group digits
            return Explanation("a number holds no space", (line.replacing(operand, number),))
        for token in operand.tokens:
            if token.is_float and token.text.replace(".", "").isdecimal() and line.mnemonic in OPERAND_COUNTS:
                return Explanation(f"an operand is a whole number, and `{token.text}` is not", culprit=token)
            is_word = token.text.replace("_", "").isalnum()
            if is_word and not line.is_known(token.text) and (mended := _mended_number(token.text)):
                cause, number = mended
                return Explanation(cause, (line.replacing(token, number),) if number else (), token)
    return None


def _mended_number(word: str) -> tuple[str, str] | None:
    """Return what is wrong with a word that was meant for a number, and the number if it can be told."""
    key, digits = word.lower(), word.translate(_DIGIT_LOOKALIKES)
    has_digit = any(char.isdigit() for char in word)
    if digits != word and has_digit and key[0] not in "li" and is_number(digits):
        letter = next(char for char in word if char not in digits)
        return f"`{word}` has the letter {letter} for the digit {letter.translate(_DIGIT_LOOKALIKES)}", digits
    bits = key.strip("bdin")
    if len(bits) >= 4 and not bits.strip("01") and "b" in key:
        return "a binary number ends in b alone", f"{bits}b"
    if key[0] in "abcdef" and key.endswith("h") and _is_hex(key[:-1]):
        return "a hex number must begin with a digit", f"0{word}"
    if key[0] == "x" and len(key) > 2 and has_digit and _is_hex(key[1:]):
        return "a hex number begins with 0x", f"0{word}"
    if key in ("a000", "b000", "b800", "ffff"):
        return "a hex number needs 0x before it", f"0x{word}"
    if not key[0].isdigit() or key.replace("e", "", 1).isdecimal():  # `1e3` is a float
        return None
    if key.startswith("0x") and key.endswith("h") and _is_hex(key[2:-1]):
        return "a hex number takes 0x or h, not both", word[:-1]
    if len(key) > 5 and key.endswith("b") and key[:-1].isdecimal():
        return f"`{word}` ends in b, for binary, so its digits can only be 0 and 1", ""
    if _is_hex(key):
        return "a hex number needs h after it, or 0x before it", f"{word}h"
    if len(key) == 6 and key.startswith("0x4") and key.endswith("00"):
        return f"`{word[3]}` is not a hex digit, and the call that ends a program is 4C00h", "0x4c00"
    if word[-1].isalpha() and is_number(word[:-1]):
        return f"`{word}` is not a number, because of its last `{word[-1]}`", word[:-1]
    if key.startswith("0x"):
        return f"`{word}` is not a number: after 0x come only the digits 0 to 9 and A to F", ""
    return f"`{word}` is not a number, and a name cannot begin with a digit", ""


def _is_hex(digits: str) -> bool:
    return bool(digits) and not digits.strip(hexdigits)


RULES = [
    _pasted_characters,
    _foreign_comment,
    _origin,
    _bad_label,
    _reserved_name,
    rule("... : : ...", "the `:` does not belong", ":"),
    rule("... , , ...", "the `,` does not belong", ","),
    rule("{stray:,|:|`|\\|{|}|]} ...", "the `{stray}` does not belong", ""),
    _stray_last_token,
    rule("... # {value} ...", "a number takes no `#`", "{value}"),
    rule("{operation} : {known} ...", "no `:` comes after an instruction", "{operation} {known}"),
    rule("... {size} , [ ...", _SIZE_FIRST, "{size} ["),
    rule("... [ {address} ] {size} , ...", _SIZE_FIRST, "{size} [{address}],"),
]
# The rules for a line that has a real instruction or directive, and so is not prose
OPERAND_RULES = [
    _open_string,
    rule("... {name} {stray:!|\\} {name2} ...", "the `{stray}` does not belong", "{name}{name2}"),
    rule("... {verb} {stray:,|:|=} {text}", "no `{stray}` comes after `{verb}`", "{verb} {text}"),
    _open_bracket,
    _bad_number,
]
