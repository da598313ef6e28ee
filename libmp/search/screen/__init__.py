"""The Maze Search's curses program. `app` joins its parts; only `canvas` calls curses."""
