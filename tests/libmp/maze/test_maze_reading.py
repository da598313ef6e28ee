import re
import tracemalloc
from itertools import pairwise
from pathlib import Path

import pytest
from helpers import ROOT, SHARED, needs_shared
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sample_mazes import mazes

from emu.errors import UserError
from libmp.assets import MAZES
from libmp.maze.ends import require_ends
from libmp.maze.generator import generate
from libmp.maze.grid import OPEN
from libmp.maze.lines import MAX_GOALS
from libmp.maze.reader import MAX_LINES, parse_maze, read_maze
from libmp.maze.writer import WRITERS, as_digits, as_hashes, as_micromouse, as_moving_ai
from libmp.search.shortest import BreadthFirst

SMALL = generate(7, 9, "looped", 1)
MMS = b"0 0 0 1 1 1\n0 1 1 0 0 1\n1 0 0 0 1 1\n1 1 1 1 0 0\n2 0 0 1 1 0\n2 1 1 1 0 1\n"
FILES = {name: write(SMALL) for name, write in WRITERS.items()} | {"sized hashes": b"7 9\n" + as_hashes(SMALL)}
FILES["mms"] = MMS
MAP_HEADER = "type octile\nheight 2\nwidth 3\nmap\n"
HABITS = {
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "BOM": lambda text: b"\xef\xbb\xbf" + text,
    "Ctrl-Z": lambda text: text + b"\x1a",
    "no final newline": bytes.rstrip,
    "blank lines around": lambda text: b"\n \n" + text + b"\n\t\n\n",
    "double spacing": lambda text: text.replace(b"\n", b"\n\n"),
    "trailing blanks": lambda text: text.replace(b"\n", b"  \t\n"),
    "indented": lambda text: b"    " + text.replace(b"\n", b"\n    "),
    "indented by a tab": lambda text: b"\t" + text.replace(b"\n", b"\n\t"),
    "lower case": bytes.lower,
    "upper case": bytes.upper,
    "no-break spaces": lambda text: text.replace(b" ", "\xa0".encode()),
    "title": lambda text: "Zoë's maze #2\n=============\n2004\n\n".encode() + text,
    "comment": lambda text: b"# seed 1\n" + text,
}


TITLES = [
    "# My maze\n#",
    "#\n# My maze\n#",
    "# My maze\n#\n# S = start, E = exit\n# # is a wall\n#\n#",
    "### Maze ###",
    "## Maze #",
    "######## Level 1 ########",
    "## 2 ##\n#",
    "#########\n# Maze  #\n#########",
    "#########\n#       #\n# Maze  #\n#       #\n#########",
    "####################\n#                  #\n#     My maze      #\n#                  #\n####################",
    "####################\n# My maze\n# v2\n####################",
    "# # # # # # #\n#  My maze  #\n# # # # # # #",
    "My maze\n#######",
    "My maze\n.............",
    "#!/usr/bin/env mousetrap\n#-----\n#",
    "###############\n# 迷路 #\n###############",
    "; My maze\n;\n; 10\n; 11\n;;;;",
    "; ######\n; S ... E",
    "// My maze\n// ################\n//",
    "/*****\n * My maze\n *\n *****/",
    "*********\n*       *\n* Maze  *\n*********",
    "+---------+\n| My maze |\n+---------+",
    "% My maze\n%\n-- one\n' two\nREM three\n<!-- four -->",
]


def with_tabs(text, size):
    """As an editor saves it that turns blanks before a tab stop into a tab."""
    lines = []
    for line in text.splitlines():
        pieces = [line[at : at + size] for at in range(0, len(line), size)]
        lines.append(b"".join(re.sub(rb"  +$", b"\t", piece) if len(piece) == size else piece for piece in pieces))
    return b"\n".join(lines)


def parsed(text):
    return parse_maze(text if isinstance(text, bytes) else text.encode(), Path("m"))


def rows_of(text):
    return as_digits(parsed(text)).decode().split()[2:]


@pytest.mark.parametrize("habit", HABITS)
def test_habits_of_people_and_editors_change_nothing(habit):
    for name, text in FILES.items():
        assert parsed(HABITS[habit](text)) == parsed(text), name


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("2,3\n*,0,1\n1 0 $\n,,\n", ["*01", "10$"]),
        ("2x3\n*01\n10$", ["*01", "10$"]),
        ("1 2\n*$", ["*$"]),
        ("####\n#S\n#E##", ["1111", "1*00", "1$11"]),
        ("S  \n## \nE  ", ["*00", "110", "$00"]),
        ("#S#\n   \n#E#", ["1*1", "000", "1$1"]),
        ("   \nS#E", ["000", "*1$"]),
        ("3 3\n#S#\n\n#E#", ["1*1", "000", "1$1"]),
        ("  ###\n  S E\n  ###", ["111", "*0$", "111"]),
        ("#\t#\t#\t#\nS\t\t\tE", ["1111", "*00$"]),
        ("Title\n####\n####\n#SE#\n####", ["1111", "1111", "1*$1", "1111"]),
        ("Title\n####\n\n#SE#\n####", ["1111", "1*$1", "1111"]),
        ("Title\n###\n#SE#\n####", ["1110", "1*$1", "1111"]),
        ("######\n#Maze#\n######\n#S  E#\n######", ["111111", "1*00$1", "111111"]),
        ("2 6\n0 0 1 0 1 1\n1 0 1 1 1 0", ["001011", "101110"]),
        ("# S #\n# E #", ["10*01", "10$01"]),
        ("16x16\n+---+---+\n\n+---+---+", ["11111", "0*0$0", "11111"]),
        (MAP_HEADER + ".GS\n@TW", ["000", "111"]),
    ],
)
def test_what_a_file_means(text, rows):
    assert rows_of(text) == rows


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("title", TITLES)
def test_a_comment_or_banner_on_top_changes_nothing(title, gap):
    for name, text in FILES.items():
        maze = parsed((title + gap).encode() + text)
        assert maze == parsed(text), name
        assert "the title" in maze.origin.unread


@given(mazes(), st.sampled_from(["My maze\n", "# My maze\n", "# My maze\n#\n", "### A maze of mine ###\n"]))
def test_a_title_takes_no_row_from_a_maze_without_a_border(maze, title):
    assume(maze.rows > 2 and maze.columns > 2)
    assert parsed(title.encode() + as_hashes(maze).replace(b" ", b".")) == maze


@pytest.mark.parametrize("size", [2, 4, 8])
@pytest.mark.parametrize("margin", [b"", b"   ", b" " * 8])
@pytest.mark.parametrize("write", [as_hashes, as_micromouse])
def test_tabs_stand_for_the_blanks_that_line_the_rows_up(write, margin, size):
    maze = generate(11, 41, "looped", 3)
    text = with_tabs(margin + write(maze).replace(b"\n", b"\n" + margin), size)
    assert b"\t" in text
    assert parsed(text) == parsed(b"### Maze ###\n" + text) == maze


def test_mms_numbers_are_the_maze_that_they_describe():
    assert parsed(MMS) == parsed("+---+---+---+\n|       |   |\n+   +   +   +\n|   |       |\n+---+---+---+")
    assert parsed(b"\n".join(reversed(MMS.splitlines()))) == parsed(MMS)


def test_an_unmarked_contest_maze_follows_the_contest_rules():
    maze = parsed(as_micromouse(generate(9, 9)).replace(b"S", b" ").replace(b"G", b" "))
    assert list(map(maze.coordinates, (maze.start, *maze.goals))) == [(8, 2), (4, 4), (4, 6), (6, 4), (6, 6)]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("", "1:1", "no maze here"),
        ("\nDear diary,\n", "2:1", "no maze here"),
        ("*01\n10$", "1:1", "size line is missing"),
        ("0 3\n", "1:1", "at least one row"),
        ("2 3\n*01\n1x$", "3:2", "stray character 'x'"),
        ("2 3\n*01\n1é$", "3:2", "stray character 'é'"),
        ("2 3\n*01\n1$", "3:3", "has 2 columns, but the header on line 1 says 3"),
        ("2 3\n* 0 1 1\n1 0 $", "2:7", "has 4 columns"),
        ("3 3\n*01\n10$", "1:1", "says 3 rows, but the maze has 2"),
        ("1 3\n*01\n\n10$", "4:1", "says 1 row, but the maze has 2"),
        ("2 3\n*,0,1\n$,0,*", "3:5", "second start; the first is on line 2"),
        ("Title\n2 3\n001\n10$", "3:1", "no start: mark a cell with *"),
        ("####\n#S #\n####", "1:1", "no goal (no exit): mark a cell with E"),
        ("##x#\n#SE#\n####", "1:3", "stray character 'x'"),
        ("####\n#S\tE\n####", "2:3", "no tab size lines the rows up"),
        ("  ####\n  #SS#\n  ####", "2:5", "second start"),
        ("#####\n#   #\n# x #\n#####\n#S E#\n#####", "3:3", "stray character 'x'"),
        ("#######\n#     #\n# note\n### ###\n#S   E#\n#######", "3:3", "stray character 'n'"),
        ("### Maze ###\n#######\n# x # #\n# # # #\n#S   E#\n#######", "3:3", "stray character 'x'"),
        ("###IN###\n#S    E#\n#      #\n########", "1:4", "stray character 'I'"),
        ("#\t##\nS\t E", "1:2", "no tab size"),
        ("1 1 1 1 1 1\n1 0 0 0 0 1\n1 * 0 0 $ 1", "1:1", "size line is missing"),
        ("0 0 1 0 1 1\n1 0 1 1 1\n2 0 1 1 1 0", "2:1", "a cell should be here"),
        ("0 0 1 0 1 1\n1 0 1 1 1 1", "1:1", "disagrees with line 2 about its east wall"),
        ("0 0 0 1 1 1\n0 1 1 1 1 1", "1:1", "disagrees with line 2 about its north wall"),
        ("0 0 1 0 1 1\n0 0 1 0 1 1", "2:1", "second line for cell 0 0"),
        ("0 0 1 0 1 1\n999999999 999999999 1 1 1 0", "1:1", "no line for cell 0 1"),
        ("S #\n\n# E", "2:1", "empty line could be a row"),
        ("3 4\n####\n#SE ##\n####", "3:5", "has 6 columns"),
        ("3 5\n####\n#SE#\n####", "2:5", "has 4 columns"),
        ("o---o---o\n|S  | G |\no---o---o", "2:2", "S or G midway"),
        ("o---o---o\n| S | S |\no---o---o", "2:7", "second start"),
        ("o---o---o\n| S | G |\no---o- -o", "3:7", "row of posts should be here"),
        ("o---o---o\n| S | G |\no---o", "3:6", "5 characters long"),
        ("o---o---o\n| S | G |   |\no---o---o", "2:10", "13 characters long"),
        ("o---o---o\n| S | G |", "3:1", "last row of posts is missing"),
        (MAP_HEADER + "...\n.#.", "6:2", "stray character '#'"),
        (MAP_HEADER + "...\n....", "6:4", "header on line 3 says 3"),
        (MAP_HEADER + "...\n...", "5:1", "a Moving AI map cannot mark one"),
        ("type octile\nheight two\nwidth 3\nmap\n...", "2:1", "needs `height` and a number"),
    ],
)
def test_a_mistake_gets_its_line_column_and_cause(text, place, cause):
    with pytest.raises(UserError) as error:
        require_ends(parsed(text), Path("m"))
    assert str(error.value).startswith(f"m:{place}: ") and cause in str(error.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("999999999 999999999\n*$", "says 999999999"),
        ("1 99999999\nS E", "says 99999999"),
        ("type octile\nheight 50000\nwidth 50000\nmap\n..", "says 50000"),
        ("#" * 100_000 + "\n#" * 2000, "limit of 134,217,728 cells"),
        ("#\n" * (MAX_LINES + 1), "limit of 262,144 lines"),
        ("S" + "E" * (MAX_GOALS + 1), "more goals than the limit"),
        ("#S E#".encode("utf-16"), "save it as UTF-8"),
    ],
    ids=range(7),
)
def test_a_huge_claim_is_refused_without_allocating_it(text, cause):
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=cause):
            parsed(text)
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


@given(mazes())
def test_any_maze_survives_a_round_trip(maze):
    assert parsed(as_digits(maze)) == maze
    assert parsed(as_hashes(maze)) == maze
    assert parsed(as_moving_ai(maze)).cells == maze.cells


@given(st.integers(1, 6), st.integers(2, 6), st.randoms(use_true_random=True))
def test_any_contest_maze_survives_a_round_trip(height, width, random):
    maze = generate(2 * height + 1, 2 * width + 1)
    for row in range(1, maze.rows + 1):
        for column in range(1 + row % 2, maze.columns + 1, 2):
            maze.cells[maze.position(row, column)] = random.getrandbits(1)
    assert parsed(as_micromouse(maze)) == maze


@settings(max_examples=max(500, settings().max_examples))
@given(st.sampled_from(list(FILES.values())), st.randoms(use_true_random=True))
def test_a_damaged_file_gives_a_sound_maze_or_a_message(text, random):
    damaged = bytearray(text)
    for _ in range(random.randint(1, 4)):
        at = random.randrange(len(damaged) + 1)
        filler = bytes(random.choices(b"\n\n  \t\r#SEG01*$o-|.@,9\xff", k=random.randint(0, 3)))
        damaged[at : at + random.choice((0, 1, 1, 5, 30, 500))] = filler
    try:
        maze = parsed(bytes(damaged))
    except UserError as error:
        assert str(error).startswith("m:")
    else:
        assert len(maze.cells) == (maze.rows + 2) * maze.stride
        assert sum(row.count(OPEN) for row in maze.inner_rows()) == maze.cells.count(OPEN)
        assert all(maze.cells[end] == OPEN for end in (maze.start, *maze.goals) if end)


def test_every_bundled_maze_is_complete():
    for path in MAZES.iterdir():
        assert require_ends(read_maze(path), path)


@needs_shared
@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("alljapan-001-1980.txt", 58),
        ("apec2019.txt", 210),
        ("br2025-robochallenge-day1.txt", 76),
        ("001.txt", None),
        ("minimaze.txt", None),
        ("japan2016hef.txt", 264),
        ("maze1.txt", 18),
        ("maze2.txt", 38),
        ("data2.dat", 58),
        ("data3.dat", None),
    ],
)
def test_public_mazes_have_their_published_distances(name, steps):
    searcher = BreadthFirst(read_maze(SHARED / "data/public-mazes" / name))
    searcher.run()
    assert (len(searcher.path) - 1 if searcher.found else None) == steps


@needs_shared
@pytest.mark.parametrize("name", ["course-1996.dta", "maze-32-32-4.map", "maze-128-128-1.map", "maze512-32-9.map"])
def test_public_mazes_are_written_back_as_they_came(name):
    path = SHARED / "data/public-mazes" / name
    write = as_moving_ai if path.suffix == ".map" else as_hashes
    assert write(read_maze(path)).split() == path.read_bytes().split()


def test_the_manuals_examples_are_one_maze_in_each_format():
    table = (ROOT / "docs/mazes.md").read_text().partition("movingai\n\n")[2].partition("\n\n")[0].splitlines()
    hashes, digits, contest, terrain = (
        parsed("\n".join(line[left:right].rstrip() for line in table)) for left, right in pairwise((0, 15, 26, 41, 80))
    )
    assert hashes == digits == contest and terrain.cells == hashes.cells
