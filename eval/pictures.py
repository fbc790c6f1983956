"""The grid of a run, and the filmstrip of one restoration."""

from collections.abc import Sequence

from PIL import Image
from torch import Tensor

from eval.results import Record, ResultFolder
from restore.files.images import to_pil
from restore.jobs.pictures import sheet
from restore.schedule import Level

GRID_ROWS = 8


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
