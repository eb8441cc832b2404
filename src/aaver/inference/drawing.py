"""Pictures of matches, with the key-points and the orientation that the model chose."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from aaver.errors import UsageError
from aaver.files import replacing
from aaver.images import ImageSource, read_image
from aaver.inference.embedder import Description
from aaver.outputs import check_output
from aaver.pose import KEYPOINTS, VISIBLE_FROM

SIDE, GAP, LINE = 208, 10, 18
MAX_TILES = 1000
PAPER, INK, FAINT = "#ffffff", "#16181d", "#5b616e"
SIDE_COLOURS = {"left": "#ffd23f", "right": "#4cd7ff"}
CENTRE_COLOUR = "#ff9de2"
FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


@dataclass(frozen=True)
class Tile:
    image: ImageSource
    title: str
    name: str
    described: Description


def check_picture(path: Path, tiles: int, inputs: Iterable[object] = ()) -> None:
    """Refuse a picture that cannot be drawn, before the work that it would show."""
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"{path}: a picture's name must end in {', '.join(FORMATS)}")
    if tiles > MAX_TILES:
        raise UsageError(f"a picture holds at most {MAX_TILES} images, not {tiles}; ask for fewer")
    check_output(path, "a picture of matches", _is_picture, inputs)


def _is_picture(path: Path) -> bool:
    """Ours are a whole number of tiles wide, and have a white margin."""
    page = read_image(path).convert("L")
    margins = (page.crop((0, 0, page.width, GAP // 2)), page.crop((0, 0, GAP // 2, page.height)))
    is_white = all(min(margin.tobytes()) > 200 for margin in margins)  # JPEG rings a little
    return is_white and page.width % (SIDE + GAP) == 3 * GAP and page.height > SIDE


def save_picture(path: Path, rows: Sequence[Sequence[Tile]]) -> None:
    """Draw rows of tiles, the first of each set apart, above a legend of their key-points."""
    width = max(2, *map(len, rows), 0) * (SIDE + GAP) + 3 * GAP
    row_height = SIDE + 2 * LINE + 2 * GAP
    shown = sorted({index for row in rows for tile in row for index in tile.described.selected})
    per_line = width // 170
    legend_top = len(rows) * row_height + GAP
    height = legend_top + -(-len(shown) // per_line) * LINE + GAP
    page = Image.new("RGB", (width, height), PAPER)
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            page.paste(
                _draw_tile(tile), (GAP + x * (SIDE + GAP) + 2 * GAP * (x > 0), GAP + y * row_height)
            )
    draw = ImageDraw.Draw(page)
    for place, index in enumerate(shown):
        x, y = 2 * GAP + place % per_line * 170, legend_top + place // per_line * LINE + LINE // 2
        _draw_marker(draw, x, y, index, visible=True)
        draw.text((x + 12, y), KEYPOINTS[index], FAINT, _font(12), "lm")
    with replacing(path) as partial:
        page.save(partial, FORMATS[path.suffix.lower()])


def _draw_tile(tile: Tile) -> Image.Image:
    original = read_image(tile.image)
    picture = (
        ImageOps.contain(original, (SIDE, SIDE))
        if min(original.size) * SIDE >= max(original.size)
        else original.resize((SIDE, SIDE))
    )
    left, top = (SIDE - picture.width) // 2, SIDE - picture.height
    canvas = Image.new("RGB", (SIDE, SIDE + 2 * LINE + 4), PAPER)
    canvas.paste(picture, (left, top))
    draw = ImageDraw.Draw(canvas)
    if (keypoints := tile.described.keypoints) is not None:
        for index in tile.described.selected:
            x, y, confidence = keypoints[index].tolist()
            at = left + x * picture.width, top + y * picture.height
            _draw_marker(draw, *at, index, confidence >= VISIBLE_FROM)
    draw.text((0, SIDE + 4), tile.title, INK, _font(14))
    name = " ".join(Path(tile.name).name.split())
    draw.text(
        (0, SIDE + 4 + LINE), name if len(name) <= 21 else f"...{name[-18:]}", FAINT, _font(12)
    )
    draw.text((SIDE, SIDE + 4 + LINE), tile.described.orientation or "", INK, _font(12), "ra")
    return canvas


def _draw_marker(draw: ImageDraw.ImageDraw, x: float, y: float, index: int, visible: bool) -> None:
    """A disc with the key-point's number: filled if the model sees the part, else a ring."""
    colour = SIDE_COLOURS.get(KEYPOINTS[index].split()[0], CENTRE_COLOUR)
    draw.circle((x, y), 7, colour if visible else None, INK if visible else colour)
    draw.text((x, y), str(index + 1), INK if visible else colour, _font(10), "mm")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
