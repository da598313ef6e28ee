"""The Maze Search's screen. `app` joins its parts, and only `curses_screen` calls curses."""
