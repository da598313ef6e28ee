"""The VGA and its BIOS. This file says where the screen's memory is, and `frame.py` what a picture of it holds."""

TEXT_MEMORY, TEXT_MEMORY_SIZE = 0xB8000, 0x8000
GRAPHICS_MEMORY, GRAPHICS_MEMORY_SIZE = 0xA0000, 0x10000
VIDEO_MEMORY = range(GRAPHICS_MEMORY, 0xC0000)  # of every mode
GRAPHICS_MODE, WIDTH, HEIGHT = 0x13, 320, 200  # the 256-colour mode, and its size
