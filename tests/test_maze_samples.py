"""Mazes for the other tests, and checks of the generator."""

from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emu.errors import UserError
from libmp.maze.generator import STYLES, generate
from libmp.maze.grid import OPEN, WALL, Maze, reachable
from libmp.maze.writing import as_hashes

SAMPLE = "5 8\n1101$011\n00010010\n01000110\n0111*000\n11000111\n"


@st.composite
def mazes(draw):
    """Scattered walls with no border, a start, and up to three goals."""
    rows = draw(st.integers(1, 9))
    columns = draw(st.integers(1 + (rows == 1), 9))
    random, walls = draw(st.randoms(use_true_random=True)), draw(st.sampled_from((0.1, 0.25, 0.4, 0.9)))
    cells = [bytes(WALL if random.random() < walls else OPEN for _ in range(columns)) for _ in range(rows)]
    maze = Maze.from_rows(cells, columns)
    everywhere = [maze.position(row + 1, column + 1) for row in range(rows) for column in range(columns)]
    maze.start, *goals = ends = random.sample(everywhere, min(len(everywhere), draw(st.integers(2, 4))))
    maze.goals = tuple(sorted(goals))
    for end in ends:
        maze.cells[end] = OPEN
    return maze


@given(st.integers(3, 30), st.integers(5, 30), st.sampled_from(STYLES), st.integers())
def test_a_generated_maze_is_connected_and_a_perfect_one_has_no_loop(rows, columns, style, seed):
    maze = generate(rows, columns, style, seed)
    halls = reachable(maze.cells, maze.stride, maze.start)
    joins = sum(hall + offset in halls for hall in halls for offset in (1, maze.stride))
    assert (maze.rows, maze.columns, maze.cells.count(OPEN)) == (rows, columns, len(halls))
    assert maze.goals[0] in halls - {maze.start}
    assert style != "perfect" or joins == len(halls) - 1


def test_a_seed_keeps_its_maze():
    text = b"".join(as_hashes(generate(23, 80, style, 7)) for style in STYLES)
    assert sha256(text).hexdigest()[:16] == "cd390bfb5aca7707"


@pytest.mark.parametrize("size", [(2, 50), (4, 4), (10**6, 10**6)])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(UserError, match="at least 3 by 5"):
        generate(*size)
