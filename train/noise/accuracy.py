"""How near the estimates come to the noise of simulated photos."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from restore.photo.noise_level import Estimator
from restore.photo.preparation import NEGLIGIBLE
from train.noise.shots import Shot

PLAIN_NOISE = 2 * NEGLIGIBLE


def accuracy(estimator: Estimator, shots: Iterable[Shot]) -> str:
    """A Markdown table."""
    pairs = defaultdict(list)
    for shot in shots:
        estimate = estimator(shot.pixels, shot.unknown, shot.compression).level
        pairs[shot.storage].append((shot.level, estimate))
    lines = [
        "| Stored as | Photos | Median error | Within 25% | Noise found where there is none |",
        "|---|---|---|---|---|",
    ]
    for storage, found in sorted(pairs.items()):
        true, estimated = np.array(found).T
        errors = np.abs(estimated[true > PLAIN_NOISE] / true[true > PLAIN_NOISE] - 1)
        shares = (
            np.median(errors),
            np.mean(errors < 0.25),
            np.mean(estimated[true == 0] > NEGLIGIBLE),
        )
        lines.append(f"| {storage} | {len(true)} | {' | '.join(f'{s:.1%}' for s in shares)} |")
    return "\n".join(lines)
