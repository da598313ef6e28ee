"""Decides whether a program's output is right, wrong, or for a person to judge.

It is right if it has each piece of the answer, in order, and all else in it is one of the program's own messages, an
echo of the input, or punctuation. A message is text that the program holds as a string, so a label is told from a
result by looking for it in the program's image.

It is wrong only if what the program has worked out is wrong, or if it is the right output for another case. We cannot
read English, so whatever else may be amiss with its messages is a doubt.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from libmp.grading.output.answer_key import PUNCTUATION, AnswerKey, Piece

_OPERATORS = frozenset("+-*/<>|^%")
_SHORTEST_RULE = 5  # marks in a line that only decorates, such as -----
_LONGEST_LABEL = 40  # tokens
_MOST_READINGS = 24  # followed at once, the furthest first; only an answer that repeats itself has more
_BEFORE_START = -1
_DENIAL = re.compile(r"(\bnot|n't|\bnon)[ -]+(an? )?\Z", re.IGNORECASE)
_OTHER_NOTS = re.compile(r"n't\b|\bnon\b-?", re.IGNORECASE)
_REST_OF_PROMPT = re.compile(r"[^.!\n]*?[:?]")


class Match(NamedTuple):
    """The verdict on some output, or on one token of it. Verdicts sort from wrong, through doubtful, to right."""

    is_right: bool
    doubt: str = ""  # if it is not plainly right: why a person might still accept it


RIGHT, WRONG = Match(True), Match(False)


def doubtful(reason: str) -> Match:
    return Match(False, reason)


class _Progress(NamedTuple):
    """How far one way of reading the output has come in the answer."""

    pieces_found: int
    last_piece_at: int  # an index into the output's tokens


_START = _Progress(0, _BEFORE_START)


def match_output(output: str, answer: str, given: str, key: AnswerKey, image: str) -> Match:
    """Compare output with the answer to the input `given`. `image` is the program's bytes, as text."""
    if output.rstrip() == answer.rstrip():
        return RIGHT
    if not key.is_text and key.is_telling_word("not"):
        output, answer, image = (_OTHER_NOTS.sub(" not ", text) for text in (output, answer, image))
    matcher, pieces = _Matcher(output, key, given, image), key.pieces(answer)
    match = matcher.match(pieces)
    if match == WRONG and matcher.is_reworded(pieces):
        match = doubtful("it may say the same in other words, or in another order")
    if match.doubt and any(matcher.match(key.pieces(rival)).is_right for rival in key.rivals_of(answer)):
        return WRONG
    return match


class _Matcher:
    """Matches one output with answers.

    A token may be a piece of the answer, a message or an echo, so it follows every way of reading the output at once.
    """

    def __init__(self, output: str, key: AnswerKey, given: str, image: str) -> None:
        self._output, self._key, self._given, self._image = output, key, given, image
        self._tokens, self._echoes = key.tokens(output), key.echoes(given)
        self._words_at = [index for index, token in enumerate(self._tokens) if token.is_word]
        self._inputs = {text for echo in self._echoes for text in echo}
        self._row_forms = [re.sub(r"-?\d+", "0", row).strip() for row in output.split("\n")]

    def match(self, pieces: list[Piece]) -> Match:
        """Return the verdict of the best reading that finds all these pieces."""
        # By the index of the next token: each reading that gets that far, at its best
        readings: dict[int, dict[_Progress, Match]] = {0: {_START: RIGHT}}
        for index in range(len(self._tokens)):
            skips = list(self._skips(index)) if readings.get(index) else []
            for progress, so_far in sorted(readings.pop(index, {}).items())[-_MOST_READINGS:]:
                steps = [(end, progress, match) for end, match in skips]
                if progress.pieces_found < len(pieces):
                    found = _Progress(progress.pieces_found + 1, index)
                    steps.append((index + 1, found, self._as_piece(index, pieces, progress)))
                for end, reached, match in steps:
                    if match != WRONG:
                        known = readings.setdefault(end, {})
                        known[reached] = max(known.get(reached, WRONG), match if so_far.is_right else so_far)
        ends = readings.get(len(self._tokens), {})
        best = max((match for progress, match in ends.items() if progress.pieces_found == len(pieces)), default=WRONG)
        is_only_an_echo = _START in ends and any(piece.token.text in self._inputs for piece in pieces)
        return WRONG if best.doubt and is_only_an_echo and not self._words_at else best

    def is_reworded(self, pieces: list[Piece]) -> bool:
        """Return whether the output has the answer's results, but with other fixed words or in a labelled order."""
        results = [piece for piece in pieces if not piece.is_fixed]
        if not results:
            is_said = [self._is_in_message(at) or self._tokens[at].text in self._inputs for at in self._words_at]
            return self._key.has_rivals and bool(is_said) and all(is_said) and self.match([]) != WRONG
        if len(results) < len(pieces) and self.match(results) != WRONG:
            return True
        numbers = [at for at, token in enumerate(self._tokens) if token.is_number and not self._is_in_phrase(at)]
        are_the_same = sorted(self._tokens[at].text for at in numbers) == sorted(one.token.text for one in results)
        return are_the_same and len(numbers) > 1 and all(self._has_word_between(*pair) for pair in pairwise(numbers))

    # Pieces of the answer

    def _as_piece(self, index: int, pieces: list[Piece], progress: _Progress) -> Match:
        """Judge a token as the next piece of the answer."""
        piece = pieces[progress.pieces_found]
        if (spelling := self._spelling(index, piece)) == WRONG:
            return WRONG
        is_verdict = self._is_telling_word(index) and all(one.is_fixed for one in pieces)
        meaning = self._meaning(index, progress.last_piece_at, piece) if is_verdict or piece is pieces[-1] else RIGHT
        return min(spelling, meaning, self._layout(index, progress.last_piece_at, piece))

    def _spelling(self, index: int, piece: Piece) -> Match:
        """Judge whether a token is spelt as a piece of the answer is. A number may differ by a `0x` or an `h`."""
        token = self._tokens[index]
        found, wanted = token.text, piece.token.text
        if found == wanted or (piece.is_fixed and found.lower() == wanted.lower()):
            return RIGHT
        if self._key.is_text or not piece.token.is_number:
            return WRONG
        found, wanted = (one.lower().removeprefix("0x").removesuffix("h") for one in (found, wanted))
        if found == wanted:
            return RIGHT
        may_end_a_label = found == f"-{wanted}" and not token.gap and self._is_same_row(index - 1, index)  # Sum:-5
        if may_end_a_label or found == wanted.zfill(len(found)):
            return doubtful(f"it writes {piece.token.text} as {token.text}")
        return WRONG

    def _meaning(self, index: int, last_piece_at: int, piece: Piece) -> Match:
        """Judge whether a piece is stated as the answer, and is not denied, asked about, or in a message by chance."""
        token = self._tokens[index]
        if not piece.is_fixed:
            is_by_chance = self._key.has_rivals and token.text.isalnum() and self._is_in_phrase(index)
            return doubtful(f"`{token.text}` is part of a message") if is_by_chance else RIGHT
        before = self._output[self._tokens[last_piece_at + 1].start : token.start]
        if self._key.has_rivals and _DENIAL.search(before):
            return doubtful(f"it denies `{token.text}`")
        return doubtful(f"`{token.text}` may be part of a prompt") if self._is_in_prompt(index) else RIGHT

    def _layout(self, index: int, last_piece_at: int, piece: Piece) -> Match:
        """Judge where a piece stands: its row, and the blanks before it."""
        key, token = self._key, self._tokens[index]
        if last_piece_at == _BEFORE_START:
            return self._indent(index, piece)
        rows_down = token.row - self._tokens[last_piece_at].row
        has_label = self._has_word_between(last_piece_at, index)
        if piece.is_attached:
            if index == last_piece_at + 1:
                return RIGHT if (rows_down, token.gap) == (0, piece.token.gap) else WRONG
            return doubtful("it has a label inside the answer") if has_label and piece.token.gap else WRONG
        if not piece.rows_down:
            return WRONG if rows_down and key.has_rows else RIGHT
        if not rows_down and (key.has_rows or not (has_label or piece.is_fixed)):
            return WRONG if key.has_rows or key.is_text else doubtful("it has one line where the answer has several")
        if key.has_rows and rows_down != piece.rows_down and not has_label and self._indent(index, piece) == RIGHT:
            return doubtful("it has other blank lines between the rows")
        return self._indent(index, piece)

    def _indent(self, index: int, piece: Piece) -> Match:
        """Judge the blanks before a piece that starts a row, where those count."""
        gap, wanted = self._tokens[index].gap, piece.token.gap
        follows_label = self._is_same_row(index - 1, index) and gap == f" {wanted}"
        return RIGHT if not self._key.has_indents or gap == wanted or follows_label else WRONG

    # All that is not the answer

    def _skips(self, index: int) -> Iterator[tuple[int, Match]]:
        """Yield each way to pass over this token as no part of the answer, with the index of the token after."""
        yield index + 1, self._as_extra(index)
        for echo in self._echoes:
            if end := self._end_of_echo(index, echo):
                is_apart = not (self._runs_into_result(index, -1) or self._runs_into_result(end - 1, 1))
                if len(echo) == 1:  # which could be one more result, as it is in a list of them
                    is_apart &= len(self._echoes) == 1 and not self._is_in_column(index)
                yield end, RIGHT if is_apart else doubtful("it repeats the input right beside the answer")

    def _as_extra(self, index: int) -> Match:
        """Judge a token as one that is no part of the answer, such as a label or a stray number."""
        key, token = self._key, self._tokens[index]
        unclear = doubtful(f"it also prints `{token.text}`")
        if self._is_telling_word(index):
            return RIGHT if self._is_in_prompt(index) else unclear
        if self._is_in_message(index) or self._is_in_rule(index):
            return RIGHT if token.text.isprintable() else unclear
        if token.is_number:
            may_be_an_echo = token.text in self._given and any(map(str.isalpha, self._row_forms[token.row]))
            return unclear if may_be_an_echo else WRONG
        if token.text in key.marks or (key.is_text and (token.is_word or token.text in self._inputs)):
            return WRONG
        if token.text in PUNCTUATION and (not key.is_text or token.text in ":="):
            return RIGHT
        if token.is_word and self._is_same_row(index, index + 1) and self._tokens[index + 1].text in ":=":
            return RIGHT  # a label that is printed a letter at a time
        return unclear if token.is_word or token.text in PUNCTUATION | _OPERATORS else WRONG

    def _is_telling_word(self, index: int) -> bool:
        return self._key.is_telling_word(self._tokens[index].text)

    def _is_in_prompt(self, index: int) -> bool:
        """Return whether a word is in a message that ends in `:` or `?`, or is offered as a choice, as in `yes/no`."""
        rest = _REST_OF_PROMPT.match(self._output, self._tokens[index].start)
        return bool(rest and rest[0] in self._image) or any(
            self._is_in_image(at - 1, at + 1)
            and self._tokens[at].text.lower() in ("/", "or")
            and self._is_telling_word(at - 1)
            and self._is_telling_word(at + 1)
            for at in (index - 1, index + 1)
        )

    def _is_in_message(self, index: int) -> bool:
        """Return whether the program holds this token in a string. Only a word of several letters counts by itself."""
        token = self._tokens[index]
        return self._is_in_image(index, index) if token.is_word and len(token.text) > 1 else self._is_in_phrase(index)

    def _is_in_phrase(self, index: int) -> bool:
        """Return whether the program holds this token in one string with the word before it, or the word after.

        A number may end that string only at the end of a row, or an extra one could pass as the end of a label.
        """
        token = self._tokens[index]
        before, after = bisect_left(self._words_at, index), bisect_right(self._words_at, index)
        last = index + 1 if token.is_number and self._is_same_row(index, index + 1) else index
        spans = [(word, last) for word in self._words_at[max(0, before - 1) : before]]
        spans += [(index, word) for word in self._words_at[after : after + 1]]
        return any(self._is_in_image(*span) for span in spans)

    def _is_in_image(self, first: int, last: int) -> bool:
        """Return whether the program holds the text from one token to another, on one row."""
        if last - first > _LONGEST_LABEL or not self._is_same_row(first, last):
            return False
        return self._output[self._tokens[first].start : self._tokens[last].end] in self._image

    def _is_in_rule(self, index: int) -> bool:
        """Return whether the token is in a run of one mark, such as =====, that no answer has."""
        token = self._tokens[index]
        nearby = self._output[max(0, token.end - _SHORTEST_RULE) : token.start + _SHORTEST_RULE]
        return not token.text.isalnum() and token.text not in self._key.marks and token.text * _SHORTEST_RULE in nearby

    def _end_of_echo(self, index: int, echo: list[str]) -> int | None:
        """Return the index after an echo that starts here. Words and operators may stand in it, as in `2 x 3`."""
        if self._tokens[index].text != echo[0]:
            return None
        found = 0
        for at in range(index, len(self._tokens)):
            token = self._tokens[at]
            if token.text == echo[found]:
                found += 1
            elif (token.is_number or self._key.is_text) and not self._is_in_message(at):
                return None
            if found == len(echo):
                return at + 1
        return None

    def _runs_into_result(self, index: int, step: int) -> bool:
        """Return whether an end of an echo stands right beside a number or worked-out text, as if it were part of it.

        `step` is -1 for the echo's start, and 1 for its end. Only blanks or a separator may be between them.
        """
        beside = index + step
        if self._is_same_row(index, beside) and self._tokens[beside].text in ",;.":
            beside += step
        if not self._is_same_row(index, beside):
            return False
        token = self._tokens[beside]
        return (token.is_number or (self._key.is_text and token.text not in ":=")) and not self._is_in_message(beside)

    def _is_in_column(self, index: int) -> bool:
        """Return whether a number might be one more in a column of results, as its row looks like those around it."""
        token = self._tokens[index]
        before, own, *after = ["", *self._row_forms][token.row : token.row + 4]
        return token.is_number and (own == before or after == [own, own])

    def _has_word_between(self, first: int, second: int) -> bool:
        return bisect_left(self._words_at, second) > bisect_right(self._words_at, first)

    def _is_same_row(self, first: int, second: int) -> bool:
        indexes = range(len(self._tokens))
        return first in indexes and second in indexes and self._tokens[first].row == self._tokens[second].row
