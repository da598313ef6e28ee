"""What a whole program's answers are made of: numbers, fixed words, and text that is worked out.

The cases of a task settle that together. If all their answers are numbers and fixed words, only those count. If any
has other text, such as a reversed line or a row of stars, then its letter case, marks and spacing count too.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from libmp.assignment.cases import Case
from libmp.assignment.output_task import OutputTask
from libmp.grading.output.transcript import plain_text

PUNCTUATION = frozenset(".,:;=!?'\"()[]")

_NUMBER = r"(?:(?<![\d)])-)?\d+(?:\.\d+)?"
_HEX_NUMBER = r"(?i:\b(?:0x)?[\da-f]+h?\b)"
_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+"  # a capital starts a new one, since messages are often run together
_FILLER = re.compile(r"\b(?:a|an|[Tt]he|is)\b(?= [A-Za-z])")
_DECIMAL_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|(?P<word>{_WORD})|[^ \t\n]")
_HEX_TOKEN = re.compile(rf"(?P<number>{_HEX_NUMBER}|{_NUMBER})|(?P<word>{_WORD})|[^ \t\n]")


class Token(NamedTuple):
    """A number, a word or a single mark."""

    text: str
    is_number: bool
    is_word: bool
    start: int
    row: int
    gap: str  # the blanks before it, on its row

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Piece(NamedTuple):
    """A token of an answer that the output must have."""

    token: Token
    is_fixed: bool  # a word that the assignment spells out, in any letter case
    rows_down: int  # from the piece before
    is_attached: bool  # it is text that must follow the piece before, with the same gap


def tokens_of(text: str, is_hex: bool = False) -> list[Token]:
    """Split text into numbers, words and marks."""
    tokens, row, end = [], 0, 0
    for match in (_HEX_TOKEN if is_hex else _DECIMAL_TOKEN).finditer(text):
        *rows_ended, gap = text[end : match.start()].split("\n")
        row, end, kind = row + len(rows_ended), match.end(), match.lastgroup
        tokens.append(Token(match[0], kind == "number", kind == "word", match.start(), row, gap.expandtabs()))
    return tokens


def _rows(tokens: Iterable[Token]) -> list[list[Token]]:
    rows: dict[int, list[Token]] = {}
    for token in tokens:
        rows.setdefault(token.row, []).append(token)
    return list(rows.values())


def _words(text: str) -> Counter[str]:
    return Counter(token.text.lower() for token in tokens_of(text) if token.is_word)


class AnswerKey:
    """Says what counts in the answers of one task."""

    def __init__(self, examples: Sequence[tuple[str, str]], literals: Iterable[str]) -> None:
        """Work out what counts from `examples`, which has each case's input and answer.

        `literals` are the strings in the assignment's function, among which are the fixed words.
        """
        answers = [answer for _, answer in examples]
        worked_out = {word for given, answer in examples for word in _words(answer).keys() - _words(given).keys()}
        self._fixed = worked_out.intersection(_words(" ".join(literals)))
        self.is_hex = self._are_hexadecimal(examples)
        tokens = [self.tokens(answer) for answer in answers]
        self.is_text = not all(map(self._is_numbers_and_fixed_words, tokens))
        rows = [_rows(answer) for answer in tokens]
        self.has_rows = any(len(answer) > 1 and any(map(self._has_columns, answer)) for answer in rows)
        input_rows = [_rows(self.tokens(given)) for given, _ in examples] if self.is_text else []
        self.has_indents = self.has_rows and self.is_text
        self.has_indents |= any(row[0].gap for text in (*rows, *input_rows) for row in text)
        self.marks = {token.text for answer in tokens for token in answer if self._is_essential_mark(token)}
        counts = [_words(self._without_fillers(answer)) for answer in answers]
        self._spellings = {token.text for answer in tokens for token in answer}
        self._telling_words = {word for word in self._fixed if len({count[word] for count in counts}) > 1}
        first_words = {answer[0].text if answer and self._is_fixed(answer[0]) else "" for answer in tokens}
        self.has_heading = len(first_words) == 1 and "" not in first_words  # which may be shown before any input
        self._answers = list(dict.fromkeys(answers))
        self.has_rivals = len(self._answers) > 1

    def tokens(self, text: str) -> list[Token]:
        return tokens_of(text, self.is_hex)

    def is_telling_word(self, word: str) -> bool:
        """Return whether a fixed word tells one answer from another, as `not` does in `not prime`.

        A single letter must have an answer's letter case, so that the article `a` is not taken for the grade A.
        """
        return word.lower() in self._telling_words and (len(word) > 1 or word in self._spellings)

    def pieces(self, answer: str) -> list[Piece]:
        """Return what the output must have of an answer, in order."""
        pieces: list[Piece] = []
        for token in self.tokens(self._without_fillers(answer)):
            last = pieces[-1] if pieces else None
            if token.text in PUNCTUATION and (not self.is_text or (last and last.is_fixed)):
                continue
            is_fixed = self._is_fixed(token)
            rows_down = token.row - last.token.row if last else 0
            is_attached = bool(self.is_text and last and not (rows_down or is_fixed or last.is_fixed))
            pieces.append(Piece(token, is_fixed, rows_down, is_attached))
        return pieces

    def rivals_of(self, answer: str) -> list[str]:
        """Return the other cases' answers that have other fixed words, as `odd` is a rival of `even`."""
        words = _words(answer).keys() & self._telling_words
        return [other for other in self._answers if _words(other).keys() & self._telling_words != words]

    def echoes(self, given: str) -> list[list[str]]:
        """Return each way in which a program may repeat its input: all of it, or one of several lines."""
        tokens = self.tokens(given)
        rows = _rows(tokens)
        return [[token.text for token in echo] for echo in ([tokens, *rows] if len(rows) > 1 else rows)]

    def _without_fillers(self, answer: str) -> str:
        """Return an answer without words such as the `a` of `not a prime`, which students use as they like."""
        return answer if self.is_text else _FILLER.sub("", answer).replace("  ", " ")

    def _is_fixed(self, token: Token) -> bool:
        return token.is_word and token.text.lower() in self._fixed

    def _is_essential_mark(self, token: Token) -> bool:
        """Return whether a token is a mark that is part of the answer, and not mere punctuation."""
        return not (token.is_number or token.is_word) and (self.is_text or token.text not in PUNCTUATION)

    def _is_numbers_and_fixed_words(self, answer: list[Token]) -> bool:
        words_and_numbers = [token for token in answer if token.is_number or token.is_word]
        if answer and not words_and_numbers:
            return False
        return all(token.is_number or self._is_fixed(token) for token in words_and_numbers)

    def _has_columns(self, row: list[Token]) -> bool:
        return sum(token.is_number or self._is_essential_mark(token) for token in row) > 1

    def _are_hexadecimal(self, examples: Sequence[tuple[str, str]]) -> bool:
        """Return whether all the letters that are worked out are the digits of hexadecimal numbers."""
        words = [word for _, answer in examples for word in self._unfixed_words(answer)]
        copied = [word in given.lower() for given, answer in examples for word in self._unfixed_words(answer)]
        has_digits = any(char.isdigit() for word in words for char in word)
        is_spelt_so = all(re.fullmatch(_HEX_NUMBER, word) for word in words)
        return has_digits and is_spelt_so and not all(map(str.isdigit, words)) and not all(copied)

    def _unfixed_words(self, answer: str) -> Iterator[str]:
        return (word for word in re.findall(r"\w+", answer.lower()) if word not in self._fixed)


def given_text(case: Case) -> str:
    """Return all of a case's input, as a program might echo it."""
    return "\n".join(map(plain_text, case.inputs.values()))


@lru_cache(maxsize=64)
def answer_key(task: OutputTask, seed: int) -> AnswerKey:
    """Return the key to a task's answers, which is worked out once from all its cases."""
    examples = [(given_text(case), plain_text(case.expected)) for case in task.cases_for(seed)]
    return AnswerKey(examples, task.literals())
