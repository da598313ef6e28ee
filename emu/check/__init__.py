"""Finds a program's mistakes while it runs, and reports each as a `Finding`. docs/mistakes.md lists them for users.

Start with `tracer.py`, which calls the checkers before each instruction, and with `flow/loops.py`, a small checker.
`checkers.py` starts them all, `collector.py` sifts what they find, and the rest of Mousetrap uses `inspector.py`.
"""
