"""Ways to show the video state: a window, a terminal, PNG and GIF."""
