"""Tells a comment or banner drawn with `#` from the `#` maze below it.

Where a line could as well be a row, it is left in the maze, whose reader takes it or names the mistake in it.
"""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from libmp.maze.grid import HASHES
from libmp.maze.lines import MazeLine

_RULE = re.compile(rb"\s*+(?:#++\s*+#*+|(?:[#.] ?)++)\s*+")  # a line of a banner's frame, or an empty line inside it
_WALL = re.compile(rb"\s*+#{2,}+\s*+")
_UNDERLINE = re.compile(rb"\s*+(?:#++|\.++|(?:# )++#)\s*+")
_BORDER = re.compile(rb"##++(?:[^#]##++)?")  # a top wall, perhaps with a door
_WORD = re.compile(rb"[0-9A-Za-z\x80-\xff]{3,}+")


def marks_an_end(text: bytes) -> bool:
    """Return whether this is a row with the start or a goal, so that the title must have ended."""
    return not _has_strays(text) and any(mark in text for mark in HASHES.starts + HASHES.goals)


def title_length(opening: Sequence[MazeLine], first_rowlike: int) -> int:
    """Return how many of the file's first non-blank lines are its title.

    Those before the index `first_rowlike` are already known to be.
    """
    length = first_rowlike
    for index in range(first_rowlike, len(opening) - 2):
        if marks_an_end(opening[index].text):
            break
        if _has_strays(opening[index].text) and _is_banner(opening[length : index + 1], opening[index + 1 :]):
            length = index + 1
    if length == 0:
        return 0
    return length + _closing_length(opening[:length], opening[length:])


def _is_banner(lines: Sequence[MazeLine], below: Sequence[MazeLine]) -> bool:
    """Return whether `lines`, which end with text, are a banner and not the top of a maze with a slip in it."""
    if not all(_has_strays(line.text) or _RULE.fullmatch(line.text) for line in lines):
        return False
    has_words = any(_is_word(word) for line in lines for word in _WORD.findall(line.text))
    width = _maze_width(below)
    rules = takewhile(lambda line: _RULE.fullmatch(line.text), below)
    is_set_apart = _gap_follows([lines[-1], *below]) or any(_WALL.fullmatch(line.text) for line in rules)
    if any(abs(_width(line) - width) <= 1 for line in lines):
        return has_words and is_set_apart
    return has_words or (is_set_apart and b" " in lines[-1].text.strip() and _has_side_walls(below[-1], width))


def _closing_length(title: Sequence[MazeLine], below: Sequence[MazeLine]) -> int:
    """Return how many lines below a title's last words still belong to it, as an underline or a box's bottom does."""
    width = _maze_width(below)
    rules = (line.text.strip() for line in title if _RULE.fullmatch(line.text))
    box_top = next((rule for rule in rules if rule != b"#"), None)
    length = 0
    for index, line in enumerate(below[:-2]):
        if not _RULE.fullmatch(line.text):
            break
        rest = below[index + 1 :]
        gap_follows = _gap_follows(below[index:])
        fits_maze = _width(line) == width or len(line.text) == len(rest[-1].text)
        if line.text.strip() == box_top:
            # A box may stand on the maze, with one line for its own bottom and the maze's top.
            is_shared = fits_maze and not gap_follows and not _is_walled(rest) and _is_walled(below[index:])
            return index if is_shared else index + 1
        if box_top and not _WALL.fullmatch(line.text) and line.text.strip() != b"#":
            continue  # an empty line inside the box
        if not _UNDERLINE.fullmatch(line.text):
            break
        if fits_maze:
            return index + 1 if gap_follows and _is_walled(rest) else length
        lacks_a_corner = abs(_width(line) - width) == 1 and _width(line) != _width(title[-1])
        if not lacks_a_corner and (_is_empty_comment(line, title[-1], rest) or _is_walled(rest)):
            length = index + 1
    return length


def _is_walled(rows: Sequence[MazeLine]) -> bool:
    """Return whether these rows have a wall on top and at both sides, but for a way in and a way out."""
    width = _maze_width(rows)
    has_top = bool(_BORDER.fullmatch(rows[0].text.strip())) and _width(rows[0]) == width
    side_openings = sum(not _has_side_walls(row, width) for row in rows)
    return has_top and len(rows) >= 3 and side_openings <= min(2, len(rows) // 3)


def _is_word(letters: bytes) -> bool:
    """Return whether these letters are a word, and not two mistyped cells beside an S or an E."""
    strays = letters.translate(None, HASHES.known)
    return len(strays) >= 3 or (len(strays) == 2 and len(letters) >= 4)


def _is_empty_comment(line: MazeLine, last_words: MazeLine, rest: Sequence[MazeLine]) -> bool:
    """Return whether a lone `#` is an empty comment.

    It could be a row that has lost its trailing blanks, but only if other rows have lost theirs.
    """
    mark = line.text.rstrip()
    rows = dropwhile(lambda row: row.text.rstrip() == mark, rest)
    is_even = len({len(row.text) for row in rows}) == 1
    return mark.strip() == b"#" and last_words.text.startswith(mark) and (is_even or _is_walled(rest))


def _gap_follows(lines: Sequence[MazeLine]) -> bool:
    """Return whether there is a blank line after the first of these, in a file that is not double-spaced."""
    first, second, third = lines[:3]
    return second.number - first.number > third.number - second.number


def _has_side_walls(line: MazeLine, width: int) -> bool:
    text = line.text.strip()
    return text.startswith(b"#") and text.endswith(b"#") and _width(line) == width


def _has_strays(text: bytes) -> bool:
    return bool(text.translate(None, HASHES.known + b"\t"))


def _width(line: MazeLine) -> int:
    return len(line.text.rstrip())


def _maze_width(lines: Sequence[MazeLine]) -> int:
    """Return the maze's width. It is measured on the lower half of the lines, as the upper may still be title."""
    return max(map(_width, lines[len(lines) // 2 :]))
