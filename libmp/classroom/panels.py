"""Draws a wrong screen as labelled panels: what was expected, what was drawn, and where they differ."""

from math import ceil
from typing import NamedTuple

from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFont

from emu.display.capture import to_image
from emu.display.picture import CELL_WIDTH, Picture, render
from emu.pc.video import HEIGHT, WIDTH
from emu.pc.video.frame import Frame
from emu.pc.video.palette import STANDARD_COLOURS

LABELS = "Expected", "Yours", "Difference"

_COLUMNS, _CELL_HEIGHT = 80, 16
_SMALLEST_PIXELS, _SMALLEST_CELLS = 24, 16  # the width of a close-up
_CLOSEST = 0.4  # a close-up is at most this share of the screen, or it would show nothing new
_DARK, _BRIGHT = 130, 230  # of 255: the last third of the palette is too dark to make out
_WRONG, _OUTLINE, _PAPER, _INK = "#ff3d71", "#ffd60a", "white", "#1c2430"
_PANEL_WIDTH, _GAP, _CAPTION = 720, 24, 44


class Panels(NamedTuple):
    whole: list[Image.Image]  # one for each of LABELS, with the close-up's place outlined
    close: list[Image.Image]
    summary: str
    place: str  # of the close-up


def compare(expected: bytes, actual: bytes) -> Panels:
    """Return the panels for two frames, which are mode 13h pixels or the cells of a text screen."""
    is_graphics = len(expected) >= WIDTH * HEIGHT
    if is_graphics:  # video memory goes on past the screen, which is shown only if something is wrong there
        rows = HEIGHT if expected[WIDTH * HEIGHT :] == actual[WIDTH * HEIGHT :] else ceil(len(expected) / WIDTH)
        expected, actual = (frame.ljust(WIDTH * rows, b"\0")[: WIDTH * rows] for frame in (expected, actual))
    columns, cell = (WIDTH, (1, 1)) if is_graphics else (_COLUMNS, (CELL_WIDTH, _CELL_HEIGHT))
    images = [_image(frame, is_graphics) for frame in (expected, actual)]
    units = [frame if is_graphics else _cells(frame) for frame in (expected, actual)]
    wrong = bytes(0 if one == other else 255 for one, other in zip(*units, strict=True))
    mask = Image.frombytes("L", (columns, len(wrong) // columns), wrong)
    left, top, right, bottom = _close_up(mask, _SMALLEST_PIXELS if is_graphics else _SMALLEST_CELLS)

    faded = images[0].convert("L").point(lambda level: 24 + level // 4).convert("RGB")
    red = ImageChops.screen(faded, Image.new("RGB", faded.size, _WRONG))
    images.append(Image.composite(red, faded, mask.resize(faded.size, Image.Resampling.NEAREST)))
    box = left * cell[0], top * cell[1], right * cell[0], bottom * cell[1]
    close = [image.crop(box) for image in images]
    brightest = max(max(image.tobytes()) for image in close[:2])
    is_dark = is_graphics and 0 < brightest < _DARK
    if is_dark:
        close[:2] = [ImageEnhance.Brightness(image).enhance(_BRIGHT / brightest) for image in close[:2]]
    for image in images:
        outline = box[0] - 1, box[1] - 1, box[2], box[3]
        ImageDraw.Draw(image).rectangle(outline, outline=_OUTLINE, width=1 if is_graphics else 4)

    count, unit = wrong.count(255), "pixel" if is_graphics else "cell"
    summary = f"1 {unit} differs" if count == 1 else f"{count:,} {unit}s differ"
    across, down = ("x", "y") if is_graphics else ("columns", "rows")
    place = f"{across} {left} to {right - 1}, {down} {top} to {bottom - 1}"
    return Panels(images, close, summary, f"{place}, brightened" if is_dark else place)


def _image(frame: bytes, is_graphics: bool) -> Image.Image:
    if not is_graphics:
        return to_image(render(Frame.of_text(frame, _COLUMNS))).convert("RGB")
    return to_image(Picture((WIDTH, len(frame) // WIDTH), frame, STANDARD_COLOURS)).convert("RGB")


def _cells(frame: bytes) -> list[bytes]:
    """Return a text screen's cells for comparing. A space on black looks the same in any ink."""
    cells = (frame[at : at + 2] for at in range(0, len(frame), 2))
    return [b" " if cell[0] == ord(" ") and cell[1] < 0x10 else cell for cell in cells]


def _close_up(mask: Image.Image, smallest: int) -> tuple[int, int, int, int]:
    """Return a box of the screen's shape around all the differences or, if they are widespread, around the first."""
    left, top, right, bottom = mask.getbbox() or (0, 0, 1, 1)
    share = max((right - left + 4) / mask.width, (bottom - top + 2) / mask.height, smallest / mask.width)
    if share > _CLOSEST:
        share = _CLOSEST / 2
        top, left = divmod(mask.tobytes().index(255), mask.width)
        right, bottom = left + int(share * mask.width / 2), top + int(share * mask.height / 2)
    width, height = round(share * mask.width), max(1, round(share * mask.height))
    x = min(max(0, (left + right - width) // 2), mask.width - width)
    y = min(max(0, (top + bottom - height) // 2), mask.height - height)
    return x, y, x + width, y + height


def as_one_image(panels: Panels, title: str) -> Image.Image:
    """Return one picture with the whole screens in a row, and the close-ups under them."""
    scale = _PANEL_WIDTH // panels.whole[0].width
    width, height = panels.whole[0].width * scale, panels.whole[0].height * scale
    sheet = Image.new("RGB", (3 * (width + _GAP) + _GAP, 2 * (height + _CAPTION) + _CAPTION + 2 * _GAP), _PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(22)
    draw.text((_GAP, _GAP), title, _INK, ImageFont.load_default(26))
    captions = [*LABELS[:2], f"{LABELS[2]}: {panels.summary}", *(f"{label}, {panels.place}" for label in LABELS)]
    for index, (image, caption) in enumerate(zip([*panels.whole, *panels.close], captions, strict=True)):
        row, column = divmod(index, len(LABELS))
        x, y = _GAP + column * (width + _GAP), _GAP + 2 * _CAPTION + row * (height + _CAPTION)
        draw.text((x, y - 30), caption, _INK, font)
        sheet.paste(image.resize((width, height), Image.Resampling.NEAREST), (x, y))
    return sheet
