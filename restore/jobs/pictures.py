"""Labelled sheets of images."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

CELL, CAPTION, GAP = 256, 22, 4

Cell = tuple[Image.Image, str]


def sheet(rows: Sequence[Sequence[Cell]], title: str = "") -> Image.Image:
    top = CAPTION + GAP if title else 0
    across, down = CELL + GAP, CELL + CAPTION + GAP
    canvas = Image.new("RGB", (GAP + across * max(map(len, rows)), top + down * len(rows)), "white")
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(14)
    draw.text((GAP, GAP), title, "black", font)
    for row, cells in enumerate(rows):
        for column, (image, caption) in enumerate(cells):
            x, y = GAP + column * across, top + row * down
            zoom = CELL / max(image.size)
            size = max(1, round(image.width * zoom)), max(1, round(image.height * zoom))
            method = Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.LANCZOS
            canvas.paste(image.resize(size, method), (x, y + CAPTION))
            draw.text((x, y + GAP), caption[:34], "black", font)
    return canvas
