"""Runs a launched program, and reports on it. Nothing here knows the command line or a terminal."""
