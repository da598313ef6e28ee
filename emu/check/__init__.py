"""Finds a program's mistakes while it runs, and reports each as a `Finding`. docs/mistakes.md lists them for users.

Start with `tracer.py`, which calls the checkers before each instruction, and with `flow/loops.py`, a small checker.
`checkers.py` starts them all, `collector.py` sifts what they find, and the rest of Mousetrap uses `inspector.py`.

Throughout, a *tick* names a moment by the number of instructions run before it, the *host* is the Python that plays
DOS, the BIOS and the course's library, and a *slice* is a short stretch of a run, after which Python has control.
"""
