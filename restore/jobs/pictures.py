"""Labelled sheets of images: the grid of a run, and the filmstrip of one restoration."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from eval.results import Record, ResultFolder
from restore.files.images import to_pil
from restore.schedule import Level

CELL, CAPTION, GAP = 256, 22, 4
GRID_ROWS = 8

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


def grid(folder: ResultFolder, records: Sequence[Record], title: str) -> Image.Image:
    rows = []
    for record in records[:GRID_ROWS]:
        captions = {
            "truth": f"Truth: {record['name']}",
            "measured": f"Measured: {record['input_psnr']:.2f} dB",
            "restored": f"Restored: {record['metrics']['psnr']:.2f} dB",
        }
        rows.append(
            [(Image.fromarray(folder.pixels(k, record["name"])), c) for k, c in captions.items()]
        )
    return sheet(rows, title)


def filmstrip(frames: Sequence[tuple[int, Level, Tensor]], result: Tensor) -> Image.Image:
    """The estimate at some steps, each at its own resolution, and then the result."""
    cells = [
        (to_pil(frame), f"Step {step + 1}: rho {level.rho:.3g}, {frame.shape[2]}x{frame.shape[1]}")
        for step, level, frame in frames
    ]
    cells.append((to_pil(result), "Result"))
    return sheet([cells[start : start + 5] for start in range(0, len(cells), 5)])
