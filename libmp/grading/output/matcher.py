"""Decides whether a program's output is the right answer.

The output must have each piece of the answer, in order. All else in it must be one of the program's own messages,
an echo of the input, or punctuation between numbers. A message is text that the program holds as a string, so a
label is told from a wrong result by looking for it in the program's image.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from libmp.grading.output.answer_key import PUNCTUATION, AnswerKey, Piece

_OPERATORS = frozenset("+-*/<>|^%")
_SHORTEST_RULE = 5  # marks in a line that only decorates, such as -----
_LONGEST_LABEL = 40  # tokens
_MOST_READINGS = 24  # followed at once, the furthest first; only an answer that repeats itself has more
_BEFORE_START = -1
_DIGITS = re.compile(r"-?\d+")
_DENIAL = re.compile(r"(\bnot|n't|\bnon)[ -]+(an? )?\Z", re.IGNORECASE)
_OTHER_NOTS = re.compile(r"n't\b|\bnon\b-?", re.IGNORECASE)


class Match(NamedTuple):
    """The verdict on some output, or on one token of it: right, wrong, or doubtful for a reason."""

    is_right: bool
    doubt: str = ""  # if it is not plainly right: why a person might still accept it

    @property
    def rank(self) -> tuple[bool, bool]:
        """A key that orders matches from wrong, through doubtful, to right."""
        return self.is_right, bool(self.doubt)


RIGHT, WRONG = Match(True), Match(False)


def _doubtful(reason: str) -> Match:
    return Match(False, reason)


class _Progress(NamedTuple):
    """How far one way of reading the output has come in the answer."""

    pieces_found: int
    last_piece_at: int  # an index into the output's tokens


def match_output(output: str, answer: str, given: str, key: AnswerKey, image: str) -> Match:
    """Compare output with the answer to the input `given`. `image` is the program's bytes, as text."""
    if output.rstrip() == answer.rstrip():
        return RIGHT
    if not key.is_text and key.is_telling_word("not"):
        output, answer, image = (_OTHER_NOTS.sub(" not ", text) for text in (output, answer, image))

    def compare(wanted: str) -> Match:
        return _Matcher(output, key, key.pieces(wanted), key.echoes(given), image).match()

    match = compare(answer)
    if match == WRONG and any(compare(other) != WRONG for other in key.rewordings(answer, output)):
        return _doubtful("it has the right numbers, but other words or another order")
    return match


class _Matcher:
    """Matches one output with one answer.

    A token may be a piece of the answer, a message or an echo, so it follows every way of reading the output at once.
    """

    def __init__(self, output: str, key: AnswerKey, pieces: list[Piece], echoes: list[list[str]], image: str) -> None:
        self._output, self._key, self._pieces, self._echoes, self._image = output, key, pieces, echoes, image
        self._tokens, self._rows = key.tokens(output), output.split("\n")
        self._words_at = [index for index, token in enumerate(self._tokens) if token.is_word]
        self._inputs = {text for echo in echoes for text in echo}
        # By the index of the next token: each reading that gets that far, at its best
        self._readings: dict[int, dict[_Progress, Match]] = {0: {_Progress(0, _BEFORE_START): RIGHT}}

    def match(self) -> Match:
        """Return the verdict of the best reading that finds the whole answer."""
        for index in range(len(self._tokens)):
            if readings := self._readings.pop(index, None):
                self._advance(index, readings)
        ends = self._readings.get(len(self._tokens), {})
        complete = [match for progress, match in ends.items() if progress.pieces_found == len(self._pieces)]
        best = max(complete, key=lambda match: match.rank, default=WRONG)
        is_only_an_echo = ends.get(_Progress(0, _BEFORE_START)) == RIGHT
        could_be_echoed = any(piece.token.text in self._inputs for piece in self._pieces)
        return WRONG if best.doubt and is_only_an_echo and could_be_echoed else best

    def _advance(self, index: int, readings: dict[_Progress, Match]) -> None:
        """Take each reading that has come to this token one step on, in every way that is not wrong."""
        skips = list(self._skips(index))
        for progress, so_far in sorted(readings.items())[-_MOST_READINGS:]:
            steps = [(end, progress, match) for end, match in skips]
            if progress.pieces_found < len(self._pieces):
                steps.append((index + 1, _Progress(progress.pieces_found + 1, index), self._as_piece(index, progress)))
            for end, reached, match in steps:
                if match != WRONG:
                    known = self._readings.setdefault(end, {})
                    match = match if so_far.is_right else so_far
                    known[reached] = max(known.get(reached, WRONG), match, key=lambda one: one.rank)

    # Pieces of the answer

    def _as_piece(self, index: int, progress: _Progress) -> Match:
        """Judge a token as the next piece of the answer."""
        piece, token = self._pieces[progress.pieces_found], self._tokens[index]
        spelling = self._spelling(token.text, piece) if token.text[0] != "-" else self._sign(index, piece)
        if spelling == WRONG:
            return WRONG
        matches = [spelling, self._layout(index, progress.last_piece_at, piece)]
        if piece is self._pieces[-1]:
            matches.append(self._meaning(index, progress.last_piece_at))
        return min(matches, key=lambda match: match.rank)

    def _sign(self, index: int, piece: Piece) -> Match:
        """Judge a token that starts with a dash, which may be the end of a label such as `Sum:-`."""
        token = self._tokens[index]
        label = self._output[max(0, token.start - 2) : token.start + 1]
        if token.is_number and index and not token.gap and self._is_same_row(index - 1, index) and label in self._image:
            return max(self._spelling(token.text, piece), self._spelling(token.text[1:], piece), key=lambda m: m.rank)
        return self._spelling(token.text, piece)

    def _meaning(self, index: int, last_piece_at: int) -> Match:
        """Judge whether the answer's last piece is stated, and not denied, asked about or one of many on offer."""
        token = self._tokens[index]
        if token.is_number and self._is_in_message(index):
            held = sum(one.is_number and self._is_in_message(at) for at, one in enumerate(self._tokens))
            if held > sum(piece.token.is_number for piece in self._pieces):
                return _doubtful(f"{token.text} is part of a message, like other numbers that it prints")
        if self._pieces[-1].is_fixed:
            before = self._output[self._tokens[last_piece_at + 1].start : token.start]
            if self._is_telling_word(index) and _DENIAL.search(before):
                return _doubtful(f"it denies `{token.text}`")
            end = self._end_of_label(index)
            if end and not any(one.text in ".!" for one in self._tokens[index:end]):
                return _doubtful(f"`{token.text}` may be part of a prompt")
        return RIGHT

    def _spelling(self, text: str, piece: Piece) -> Match:
        """Judge whether a token is spelt as a piece of the answer is. A number may differ by a `0x` or an `h`."""
        found, wanted = text, piece.token.text
        if found == wanted or (piece.is_fixed and found.lower() == wanted.lower()):
            return RIGHT
        if self._key.is_text or not piece.token.is_number:
            return WRONG
        found, wanted = (one.lower().removeprefix("0x").removesuffix("h") for one in (found, wanted))
        if found == wanted:
            return RIGHT
        if len(found) > len(wanted) and found == wanted.zfill(len(found)):
            return _doubtful(f"it writes {piece.token.text} as {text}")
        return WRONG

    def _layout(self, index: int, last_piece_at: int, piece: Piece) -> Match:
        """Judge where a piece stands: its row, and the blanks before it."""
        key, token = self._key, self._tokens[index]
        if last_piece_at == _BEFORE_START:
            return self._indent(index, piece)
        rows_down = token.row - self._tokens[last_piece_at].row
        has_label = bisect_left(self._words_at, index) > bisect_right(self._words_at, last_piece_at)
        if piece.is_attached:
            if index == last_piece_at + 1:
                return RIGHT if (rows_down, token.gap) == (0, piece.token.gap) else WRONG
            return _doubtful("it has a label inside the answer") if has_label and piece.token.gap else WRONG
        between = self._tokens[last_piece_at + 1 : index]
        if piece.continues_phrase and any(one.text in ":?" for one in between):
            return WRONG  # the earlier word was in a label, as in `Prime or not? prime`
        if not piece.rows_down:
            return WRONG if rows_down and key.has_rows else RIGHT
        if not rows_down and (key.has_rows or not (has_label or piece.is_fixed)):
            return WRONG if key.has_rows or key.is_text else _doubtful("it has one line where the answer has several")
        if key.has_rows and rows_down != piece.rows_down and not has_label and self._indent(index, piece) == RIGHT:
            return _doubtful("it has other blank lines between the rows")
        return self._indent(index, piece)

    def _indent(self, index: int, piece: Piece) -> Match:
        """Judge the blanks before a piece that starts a row, where those count."""
        gap, wanted = self._tokens[index].gap, piece.token.gap
        if not self._key.has_indents or gap == wanted:
            return RIGHT
        follows_label = index > 0 and self._is_same_row(index - 1, index)
        return RIGHT if follows_label and gap == f" {wanted}" else WRONG

    # All that is not the answer

    def _skips(self, index: int) -> Iterator[tuple[int, Match]]:
        """Yield each way to pass over this token as no part of the answer, with the index of the token after."""
        yield index + 1, self._as_extra(index)
        for echo in self._echoes:
            if end := self._end_of_echo(index, echo):
                is_apart = not (self._runs_into_result(index, -1) or self._runs_into_result(end - 1, 1))
                is_apart &= not (len(echo) == 1 and self._is_in_column(index))
                yield end, RIGHT if is_apart else _doubtful("it repeats the input right beside the answer")
        if self._is_telling_word(index) and (end := self._end_of_label(index)):
            yield end, RIGHT
        if self._is_choice(index):
            yield index + 3, RIGHT

    def _as_extra(self, index: int) -> Match:
        """Judge a token as one that is no part of the answer, such as a label or a stray number."""
        key, token = self._key, self._tokens[index]
        if self._is_telling_word(index):
            return WRONG
        if self._is_in_message(index) or self._is_in_rule(index):
            return RIGHT
        if token.is_number:
            is_in_a_phrase = self._is_same_row(index, index + 1) and self._tokens[index + 1].is_word
            if token.text in self._inputs and is_in_a_phrase:
                return _doubtful(f"{token.text} may be an echo, or an extra number")
            return WRONG
        if token.text in key.marks or (key.is_text and (token.is_word or token.text in self._inputs)):
            return WRONG
        if token.text in PUNCTUATION and (not key.is_text or token.text in ":="):
            return RIGHT
        if token.is_word and self._is_same_row(index, index + 1) and self._tokens[index + 1].text in ":=":
            return RIGHT  # a label that is printed a letter at a time
        if token.is_word or token.text in PUNCTUATION or token.text in _OPERATORS:
            return _doubtful(f"it also prints `{token.text}`")
        return WRONG

    def _is_telling_word(self, index: int) -> bool:
        return self._key.is_telling_word(self._tokens[index].text)

    def _is_in_message(self, index: int) -> bool:
        """Return whether the program holds this token in a string, together with a word.

        A number may end that string only at the end of a row, or an extra one could pass as the end of a label.
        """
        token, place = self._tokens[index], bisect_left(self._words_at, index)
        if token.is_word:
            spans = [(index, index)] if len(token.text) > 1 else [(index, index + 1), (index - 1, index)]
        else:
            spans = [(index, word) for word in self._words_at[place : place + 1]]
            last = index + 1 if token.is_number and self._is_same_row(index, index + 1) else index
            spans += [(word, last) for word in self._words_at[max(0, place - 1) : place]]
        return any(self._is_in_image(first, last) for first, last in spans)

    def _is_in_image(self, first: int, last: int) -> bool:
        """Return whether the program holds the text from one token to another, on one row."""
        if last - first > _LONGEST_LABEL or not self._is_same_row(first, last):
            return False
        text = self._output[self._tokens[first].start : self._tokens[last].end]
        return text.expandtabs().isprintable() and text in self._image

    def _is_in_rule(self, index: int) -> bool:
        """Return whether the token is in a run of one mark, such as =====, that no answer has."""
        token = self._tokens[index]
        if token.is_word or token.is_number or token.text in self._key.marks or not token.text.isprintable():
            return False
        nearby = self._output[max(0, token.end - _SHORTEST_RULE) : token.start + _SHORTEST_RULE]
        return token.text * _SHORTEST_RULE in nearby

    def _end_of_label(self, index: int) -> int | None:
        """Return the index after the `:` or `?` that ends a message such as `Even or odd?`."""
        for last in range(index + 1, min(index + _LONGEST_LABEL, len(self._tokens))):
            if self._tokens[last].text in ":?":
                return last + 1 if self._is_in_image(index, last) else None
        return None

    def _is_choice(self, index: int) -> bool:
        """Return whether a message names two answers here, as in `yes/no` or `even or odd`, and so gives neither."""
        if not (self._is_telling_word(index) and self._is_in_image(index, index + 2)):
            return False
        return self._tokens[index + 1].text.lower() in ("/", "or") and self._is_telling_word(index + 2)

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
        if not token.is_number:
            return False
        rows = self._rows[max(0, token.row - 1) : token.row + 3]
        forms = [_DIGITS.sub("0", row).strip() for row in rows]
        before, own, *after = forms if token.row else ["", *forms]
        return own == before or after == [own, own]

    def _is_same_row(self, first: int, second: int) -> bool:
        indexes = range(len(self._tokens))
        return first in indexes and second in indexes and self._tokens[first].row == self._tokens[second].row
