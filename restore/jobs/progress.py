"""A progress bar over images that also moves within one, so the time left shows from the start."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

LAYOUT = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} images [{elapsed} so far, {remaining} left]"


@contextmanager
def progress_bar(images: int, show: bool = True) -> Iterator[Callable[[float], object]]:
    """Yield a function that advances the bar by a number of images, which may be a fraction."""
    interval = 0.2 if sys.stderr.isatty() else 10
    with tqdm(
        total=images,
        bar_format=LAYOUT,
        disable=not (show and images),
        mininterval=interval,
        smoothing=0,
    ) as bar:
        yield lambda done: bar.update(min(done, images - bar.n))
