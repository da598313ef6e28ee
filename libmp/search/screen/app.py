"""Runs the screen's main loop: it draws, takes a key or a click, and lets the search catch up."""

from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path
from textwrap import wrap
from typing import NamedTuple

from emu.errors import UserError
from libmp.assets import MAZES
from libmp.maze.ends import Cell, require_ends, with_corner_ends, with_ends
from libmp.maze.grid import MOVING_AI, Grid
from libmp.maze.reader import read_maze
from libmp.search.backtracking import Backtracking
from libmp.search.report import TRAPPED
from libmp.search.screen import side
from libmp.search.screen.animation import Animation
from libmp.search.screen.curses_screen import Canvas, Style, UserInput, spelled_out
from libmp.search.screen.dialog import CellDialog, Dialog, Keys
from libmp.search.screen.file_dialog import FileDialog
from libmp.search.screen.geometry import MIN_COLUMNS, MIN_ROWS, Area, Layout, arrange
from libmp.search.screen.maze_view import MazeView
from libmp.search.screen.options import DELAYS, Options, OptionsDialog, delay_text
from libmp.search.screen.results_pane import Results
from libmp.search.searcher import Searcher

_IDLE_KEYS: Keys = (("1-5", "menu"), ("Arrows", "scroll"), ("Home End", "start, goal"), ("s g", "move them"))
_SEARCH_KEYS: Keys = (
    ("Space", "pause, resume"),
    ("n", "single step"),
    ("+ -", "faster, slower"),
    ("Enter", "skip to the end"),
    ("Esc", "cancel"),
)
_ARROWS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_WHEEL = {"wheel-up": -1, "wheel-down": 1}
_WHEEL_ROWS = 3


class _Message(NamedTuple):
    text: str
    style: Style = Style.PLAIN


class App:
    """The Maze Search's screen: the loaded maze, the search that is under way, and any open dialog."""

    def __init__(self, canvas: Canvas, maze: Grid, path: Path, options: Options) -> None:
        self._canvas, self._options = canvas, options
        self._folder = Path() if path.parent == MAZES else path.parent
        self._dialog: Dialog | None = None
        self._layout: Layout | None = None  # None while the terminal is too small
        self._quit = False
        self._show(maze, path.name)

    def run(self, search_first: type[Searcher] | None = None) -> None:
        """Run until the user quits. `search_first` is a search to start without waiting for a key."""
        if search_first:
            self._search(search_first)
        while not self._quit:
            self._draw()
            running = self._running if self._layout and not self._dialog else None
            event = self._canvas.next_event(running.seconds_to_wait(self._options.delay) if running else inf)
            if event:
                self._handle(event)
            if running and running is self._running:
                running.catch_up(self._options.delay)

    @property
    def _running(self) -> Animation | None:
        return self._animation if self._animation and not self._animation.searcher.finished else None

    # What the user can do

    def _show(self, maze: Grid, name: str) -> None:
        self._view = MazeView(maze, name)
        self._results = Results()
        self._animation: Animation | None = None
        self._followed_step: int | None = None
        self._message: _Message | None = None

    def _choose(self, item: str) -> None:
        self._dialog = self._message = None
        match item:
            case "Options":
                self._dialog = OptionsDialog(self._options)
            case "Load Maze":
                self._dialog = FileDialog(self._folder, self._load)
            case "Search":
                self._search(Backtracking)
            case "My Search":
                self._search(self._options.my_search)
            case "Quit":
                self._quit = True

    def _load(self, path: Path) -> None:
        """Show the maze in a file. If it has a mistake, the UserError leaves the earlier maze in place."""
        if path.exists() and not path.is_file():
            raise UserError("it is not an ordinary file", path)  # reading a pipe would freeze the screen
        if path.is_file():
            self._folder = path.parent
        path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        self._message = _Message(f"Loading {path.name}...")
        self._dialog = None
        self._draw()
        maze = read_maze(path)
        is_map = maze.origin and maze.origin.alphabet is MOVING_AI
        maze = with_corner_ends(maze) if is_map else maze
        require_ends(maze, path)
        self._show(maze, path.name)
        if is_map:
            note = "A Moving AI map has no start or goal, so its first and last open cells are used; s and g move them."
            self._message = _Message(note)

    def _ask_where(self, end: str) -> None:
        self._dialog = CellDialog(f"Move the {end}", partial(self._move, end))

    def _move(self, end: str, cell: Cell) -> None:
        maze = with_ends(self._view.maze, start=cell) if end == "start" else with_ends(self._view.maze, goals=[cell])
        self._show(maze, self._view.name)
        self._draw()  # which tells the new view its size
        self._view.centre_on(maze.position(*cell))

    def _search(self, algorithm: type[Searcher]) -> None:
        self._forget_search()
        self._animation = Animation(algorithm(self._view.maze, self._options.order))

    def _forget_search(self) -> None:
        """Drop the search. A finished one keeps its statistics, to be compared with the other's."""
        if self._running:
            self._results.statistics.pop(self._running.searcher.title, None)
        self._animation = self._followed_step = None
        self._results.rewind()

    def _cancel(self) -> None:
        self._forget_search()
        self._message = _Message("Search cancelled.")

    def _go_to_start(self) -> None:
        self._view.centre_on(self._view.maze.start or 0)
        self._results.scroll(lines=-len(self._view.maze.cells))

    def _go_to_goal(self) -> None:
        """Scroll to the goal. Of several, it is the one that was reached."""
        path = self._animation.searcher.path if self._animation else ()
        self._view.centre_on(path[-1] if path else self._view.maze.goals[0])
        self._results.scroll(lines=len(path))

    def _change_delay(self, animation: Animation, notches: int) -> None:
        index = DELAYS.index(self._options.delay) + notches
        self._options.delay = DELAYS[max(0, min(index, len(DELAYS) - 1))]
        animation.restart_clock()

    # Keys and clicks

    def _handle(self, event: UserInput) -> None:
        try:
            if not event.place:
                self._press(event.name)
            elif self._layout:
                self._use_mouse(self._layout, event.name, *event.place)
        except (UserError, OSError) as error:
            self._message = _Message(str(error), Style.ERROR)
        if self._dialog and self._dialog.done:
            self._dialog = None

    def _press(self, key: str) -> None:
        """Give a key to the menu, the open dialog or the maze, in that order."""
        menu = {str(number): item for number, item in enumerate(side.MENU, 1)} | {"q": "Quit", "Q": "Quit"}
        if key in menu and not (self._layout and self._dialog and self._dialog.takes_text):
            self._choose(menu[key])
        elif self._dialog and key == "escape":
            self._dialog = None
        elif self._dialog:
            self._dialog.press(key)
        elif arrow := _ARROWS.get(key.removeprefix("shift-")):
            rows, columns = (self._view.height - 1, self._view.width - 1) if key.startswith("shift-") else (1, 1)
            down, right = arrow
            self._view.scroll(down * rows, right * columns)
        elif action := self._actions().get(key.lower()):
            self._message = None
            action()

    def _actions(self) -> dict[str, Callable[[], None]]:
        """Return what each key does just now, apart from the menu's and the arrows."""
        results = self._results
        actions: dict[str, Callable[[], None]] = {
            "home": self._go_to_start,
            "end": self._go_to_goal,
            "page-up": partial(results.scroll, pages=-1),
            "page-down": partial(results.scroll, pages=1),
            "tab": results.toggle_size,
            "escape": results.rewind,
            "s": partial(self._ask_where, "start"),
            "g": partial(self._ask_where, "goal"),
        }
        if animation := self._running:
            actions |= {" ": animation.toggle_pause, "n": animation.single_step, "enter": animation.skip_to_end}
            actions |= dict.fromkeys("+=", partial(self._change_delay, animation, -1))
            actions |= {"-": partial(self._change_delay, animation, 1), "escape": self._cancel}
        return actions

    def _use_mouse(self, layout: Layout, action: str, row: int, column: int) -> None:
        if turn := _WHEEL.get(action):
            if self._dialog:
                self._dialog.press("up" if turn < 0 else "down")
            elif layout.results.holds(row, column):
                self._results.scroll(lines=turn)
            else:
                self._view.scroll(turn * _WHEEL_ROWS, 0)
        elif (menu := layout.menu.inside).holds(row, column):
            self._choose(side.MENU[row - menu.top])
        elif self._dialog:
            if (box := _dialog_area(layout, self._dialog).inside).holds(row, column):
                self._dialog.click(row - box.top)
        elif (box := layout.maze.inside).holds(row, column):
            self._view.centre_on_click(row - box.top, column - box.left)

    # Drawing

    def _draw(self) -> None:
        with self._canvas.frame(self._options.colour) as (rows, columns):
            if rows < MIN_ROWS or columns < MIN_COLUMNS:
                self._layout = None
                notice = f"Too small: the Maze Search needs {MIN_COLUMNS} columns and {MIN_ROWS} rows. q quits."
                self._draw_lines(Area(0, 0, rows, columns), wrap(notice, columns), Style.PLAIN)
                return
            searcher = self._animation.searcher if self._animation else None
            status = self._status()
            lines = wrap(spelled_out(status.text), columns, break_on_hyphens=False) if status else []
            wanted = rows if self._results.enlarged and not status else len(lines)
            self._layout = layout = arrange(rows, columns, wanted)
            self._draw_upper(layout, searcher)
            if self._animation:
                self._results.statistics[self._animation.searcher.title] = self._animation.statistics
            self._results.draw_statistics(self._canvas.pane(layout.statistics))
            if status:
                self._draw_lines(layout.results, lines, status.style)
            elif searcher:
                self._results.draw_path(self._canvas.pane(layout.results), searcher)

    def _draw_upper(self, layout: Layout, searcher: Searcher | None) -> None:
        """Draw the maze, any dialog over it, and the column on the right."""
        canvas, blocks = self._canvas, self._options.blocks and self._canvas.has_blocks
        pane = canvas.pane(layout.maze, boxed=True)
        self._view.fit(pane, blocks)
        if searcher and searcher.steps != self._followed_step:
            if self._followed_step is None:
                self._view.centre_on(searcher.start)
            self._view.follow(searcher.here)
            self._followed_step = searcher.steps
        self._view.draw(pane, searcher, blocks)
        keys, active = (_SEARCH_KEYS, searcher.title) if searcher and self._running else (_IDLE_KEYS, None)
        if self._dialog:
            box = canvas.pane(_dialog_area(layout, self._dialog), boxed=True)
            box.title(self._dialog.title)
            self._dialog.draw(box)
            keys, active = self._dialog.keys, self._dialog.title
        side.draw_credits(canvas.pane(layout.credits))
        side.draw_menu(canvas.pane(layout.menu, boxed=True), active)
        if layout.help.inside.height > 0:
            side.draw_help(canvas.pane(layout.help, boxed=True), keys, blocks)

    def _draw_lines(self, area: Area, lines: list[str], style: Style) -> None:
        pane = self._canvas.pane(area)
        for row, line in enumerate(lines):
            pane.put(row, 0, line, style)

    def _status(self) -> _Message | None:
        """Return what to say at the bottom. None leaves the place to the path."""
        if self._message:
            return self._message
        if not self._animation:
            return _Message("Press 3 to search this maze, 4 for a shortest path, or 2 to load another.")
        searcher = self._animation.searcher
        if searcher.finished:
            return None if searcher.found else _Message(TRAPPED, Style.ERROR)
        doing = "Paused" if self._animation.paused or self._dialog else "Searching"
        place = "{} at ({},{}), {}".format(doing, *searcher.maze.coordinates(searcher.here), searcher.name)
        progress = f"{searcher.visited / searcher.open_cells:.0%} of open cells visited"
        return _Message(f"{place}: {progress}. Delay {delay_text(self._options.delay)}.")


def _dialog_area(layout: Layout, dialog: Dialog) -> Area:
    return layout.maze._replace(height=dialog.height + 2) if dialog.height else layout.maze
