"""What the benchmark measures."""

from dataclasses import dataclass
from itertools import product

TRAINING = "training_step"
NETWORKS = ("compact", "ffhq", "imagenet", "compact_latent", "turbo")
PACKAGED_NETWORKS = ("compact", "compact_latent", "turbo")
ENGINES = ("auto", "reference", "deepinv")
DEEPINV_SAMPLERS = ("dps", "diffpir")
SAMPLERS = (
    *("subdaps_pp", "subdaps_fast", "subdaps_f_pp", "subdaps", "daps", "subdps", "dps", "pigdm"),
    *("adaps", "diffpir", "reddiff", "mgps", "sdedit", "score_ald"),
)
LATENT_SAMPLERS = ("resample", "latent_daps", "p2l", "flowdps", "silo")
OWN_NETWORKS = dict.fromkeys(LATENT_SAMPLERS, "compact_latent") | {"subdaps_turbo": "turbo"}
"""Samplers that run on one of the networks only, which serves no others."""
TASKS = (
    *("inpainting", "super_resolution", "gaussian_blur", "motion_blur", "hdr", "gamma_blur"),
    *("box_inpainting", "denoising", "phase_retrieval"),
)


@dataclass(frozen=True)
class Cell:
    network: str
    sampler: str = "subdaps_pp"
    task: str = "inpainting"
    size: int = 256
    batch: int = 1
    engine: str = "auto"


def quick_cells(batch: int) -> list[Cell]:
    """One walk along each axis, from SubDAPS++ on inpainting."""
    cells = [Cell("compact", sampler) for sampler in SAMPLERS]
    cells += [Cell("turbo", "subdaps_turbo", task) for task in TASKS[:5]]
    cells += [Cell("compact", task=task) for task in TASKS[1:5]]
    cells += [
        Cell("compact", size=768),
        Cell("compact", batch=batch),
        Cell("compact", engine="reference"),
    ]
    cells += [Cell("ffhq", sampler) for sampler in (*SAMPLERS[:7], "diffpir")]
    cells += [Cell("ffhq", sampler, task) for sampler in SAMPLERS[:2] for task in TASKS[1:5]]
    cells += [Cell("ffhq", batch=batch), Cell("ffhq", engine="reference")]
    cells += [Cell("ffhq", sampler, engine="deepinv") for sampler in DEEPINV_SAMPLERS]
    return [*cells, Cell("imagenet", task="hdr"), Cell("compact", TRAINING), Cell("ffhq", TRAINING)]


def all_cells(batch: int) -> list[Cell]:
    batches = sorted({1, batch})
    axes = product(
        NETWORKS, (256, 768), batches, ENGINES, (*SAMPLERS, *OWN_NETWORKS, TRAINING), TASKS
    )
    cells = (
        Cell(network, sampler, task, size, count, engine)
        for network, size, count, engine, sampler, task in axes
    )
    return [cell for cell in cells if _meaningful(cell)]


def _meaningful(cell: Cell) -> bool:
    own = cell.network if cell.network in OWN_NETWORKS.values() else None
    if OWN_NETWORKS.get(cell.sampler) != own:
        return False
    if cell.sampler == TRAINING:
        return cell.engine == "auto" and cell.task == TASKS[0]
    if cell.engine == "deepinv":
        return (
            cell.sampler in DEEPINV_SAMPLERS and cell.network != "compact" and cell.task == TASKS[0]
        )
    return cell.engine == "auto" or cell.batch == 1
