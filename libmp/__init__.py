"""The maze course: its library, grader, Maze Search and command line."""
