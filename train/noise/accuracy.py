"""How near the estimates come to the noise of simulated photos."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from restore.photo.noise_level import Estimator
from restore.photo.preparation import NEGLIGIBLE
from train.noise.shots import Shot

PLAIN_NOISE = 1.5 * NEGLIGIBLE


def accuracy(estimator: Estimator, shots: Iterable[Shot]) -> str:
    """A Markdown table."""
    pairs = defaultdict(list)
    for shot in shots:
        noise = estimator(shot.pixels, shot.unknown, shot.compression)
        pairs[shot.storage].append((shot.level, noise.level, noise.least))
    lines = [
        "| Stored as | Photos | Median error | Within 25% | Sure of noise where none was added |",
        "|---|---|---|---|---|",
    ]
    for storage, found in sorted(pairs.items()):
        true, estimated, least = np.array(found).T
        errors = np.abs(estimated[true > PLAIN_NOISE] / true[true > PLAIN_NOISE] - 1)
        shares = (
            np.median(errors),
            np.mean(errors < 0.25),
            np.mean(least[true == 0] > NEGLIGIBLE),
        )
        lines.append(f"| {storage} | {len(true)} | {' | '.join(f'{s:.1%}' for s in shares)} |")
    return "\n".join(lines)
