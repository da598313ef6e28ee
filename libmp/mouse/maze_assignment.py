"""The maze as an assignment, with its routines and their points. `assignments` adds what only grading needs."""

from collections.abc import Sequence

from emu.toolchain.module import Module
from libmp import Assignment
from libmp.assignment.link import defined_names, wanted_names
from libmp.mouse import movement, text_view, view3d
from libmp.mouse.course import MazeCourse

MAZE_GAME = Assignment("maze", parts=["mp3", "mp4", "mp5"], framework=MazeCourse)

MAZE_GAME.add(movement.adv, part="mp4", points=15)
MAZE_GAME.add(movement.auto_adv, part="mp4", points=15)
MAZE_GAME.add(movement.auto_solve, part="mp4", points=20)

MAZE_GAME.add(text_view.show_maze, part="mp3", points=10)
MAZE_GAME.add(text_view.show_mode, part="mp3", points=5)
MAZE_GAME.add(text_view.update_text_screen, part="mp3", points=7)

MAZE_GAME.add(view3d.draw_box, part="mp5", points=7)
MAZE_GAME.add(view3d.draw_trap, part="mp5", points=8)
MAZE_GAME.add(view3d.draw_back_wall, part="mp5", points=5)
MAZE_GAME.add(view3d.draw_sides, part="mp5", points=7)
MAZE_GAME.add(view3d.draw_floor_ceiling, part="mp5", points=8)
MAZE_GAME.add(view3d.draw_gr_screen, part="mp5", points=5)
MAZE_GAME.add(view3d.update_gr_screen, part="mp5", points=8)


def is_maze_program(modules: Sequence[Module]) -> bool:
    """Return whether a program wants the maze's library. A routine's name is not enough: other labs have a DrawBox."""
    routines = set(map(str.lower, MAZE_GAME.tasks))
    defined, wanted = defined_names(modules), wanted_names(modules)
    declared = {name.lower() for module in modules for name in module.externs if name not in module.implicit_externs}
    if {"_maze", "_pos"} <= defined | wanted or wanted & {"_maze", "_pos", *(f"lib{name}" for name in routines)}:
        return True
    if wanted & declared & routines:
        return True
    if wanted & routines and (defined | wanted) & {"_maze", "_pos", "_mazemanual", "mazemode", "mazedelay"}:
        return True
    includes_definitions = any(file.name.lower() == "maze.def" for module in modules for file in module.sources)
    has_start = any(module.start for module in modules)
    return bool((defined | wanted) & routines) and (includes_definitions or not has_start)
