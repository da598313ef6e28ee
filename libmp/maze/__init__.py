"""Mazes of any size: the grid, its file formats and a generator."""
