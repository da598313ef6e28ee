"""Shows a running PC to a person, in a window or a terminal, and saves its pictures and sound."""
