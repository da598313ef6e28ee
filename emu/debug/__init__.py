"""The debugger: an engine that does no I/O, and a console on top of it."""
