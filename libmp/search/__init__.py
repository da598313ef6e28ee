"""The Maze Search: its algorithms, its reports, and in `screen` its curses program."""
