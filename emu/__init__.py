"""A real-mode PC and its tools. It knows nothing of mazes."""
