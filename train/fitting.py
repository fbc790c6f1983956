"""Running Lightning's trainer in a folder that a killed run can resume from."""

import logging
import os
import sys
import uuid
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.strategies.launchers import _SubprocessScriptLauncher
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from restore.engine.devices import has_native_bfloat16, pick_device
from restore.errors import RestoreError, first_line, require
from restore.jobs.processes import srun_environment, srun_tasks
from restore.jobs.tracking import tracked
from train.averaging import MovingAverage
from train.budget import TimeBudget
from train.data import ImageData
from train.folder import RUN_FILE, TrainingFolder
from train.held_out import HeldOutScores, describe_scores
from train.module import ScheduledModule
from train.previews import Previews
from train.saving import SaveProgress

log = logging.getLogger(__name__)

EXPORT_DTYPES = {"float32": torch.float32, "float16": torch.float16}


def fit(
    module: ScheduledModule,
    data: ImageData,
    folder: TrainingFolder,
    settings: dict[str, Any],
    config: dict[str, Any],
    in_sweep: bool,
) -> Path:
    """Returns the exported file. `settings` are those that must not change when resuming."""
    require(config["export_dtype"] in EXPORT_DTYPES, "export_dtype must be float32 or float16.")
    dtype = EXPORT_DTYPES[config["export_dtype"]]
    average = None if module.ema is None else MovingAverage(module.ema)
    callbacks: list[Callback] = [average] if average else []  # It must be up to date for a save.
    if config["minutes"] is not None:
        callbacks.append(TimeBudget(config["minutes"], config["trainer"]["max_steps"]))
    callbacks.append(SaveProgress(folder, config["save_every"], dtype, settings, average))
    callbacks.append(HeldOutScores(folder, data, average))
    if average and config["previews"]:
        callbacks.append(Previews(folder.path / "previews", data.validation[0].images, average))
    trainer = _trainer(config["trainer"], callbacks, folder.path)
    _check_processes(trainer, in_sweep)

    with ExitStack() as held:
        if trainer.is_global_zero:
            held.enter_context(folder.locked(wait=in_sweep))
            folder.claim(settings)
        step = folder.saved_step()
        if step is not None or not folder.is_done_without_state(trainer.max_steps, dtype):
            _run(trainer, module, data, folder, config, step)
    if trainer.is_global_zero:
        usage = f"To use it: python -m eval {module.usage(folder.export)}"
        print(*describe_scores(folder), usage, sep="\n")
    return folder.export


def _run(
    trainer: Trainer,
    module: ScheduledModule,
    data: ImageData,
    folder: TrainingFolder,
    config: dict[str, Any],
    saved_step: int | None,
) -> None:
    identity = folder.intact(RUN_FILE) or {"id": uuid.uuid4().hex[:12]}
    if trainer.is_global_zero:
        folder.write(RUN_FILE, identity)
        action = "Training" if saved_step is None else "Resuming"
        log.info("%s in %s (processes: %d)", action, folder.path, trainer.world_size)
        if (saved_step or 0) >= trainer.max_steps:
            log.warning(
                "It has had its %d steps, so nothing is trained. Raise trainer.max_steps to go on, "
                "or choose another output_dir to start again.",
                saved_step,
            )
    state = None if saved_step is None else folder.state
    wandb = config["wandb"] | ({} if trainer.is_global_zero else {"mode": "disabled"})
    with tracked(
        wandb, folder.path, id=identity["id"], name=folder.path.name, config=config
    ) as run:
        if config["wandb"]["mode"] != "disabled":  # All processes need one; the first's is used.
            trainer.logger = WandbLogger(experiment=run, save_dir=folder.path)
        try:
            trainer.fit(module, data, ckpt_path=state, weights_only=True)
        except torch.multiprocessing.ProcessRaisedException as error:
            _, ours, message = str(error).rpartition("RestoreError: ")
            if ours:
                raise RestoreError(message.strip()) from error
            raise


def _trainer(options: dict[str, Any], callbacks: list[Callback], home: Path) -> Trainer:
    _quieten_lightning()
    options = dict(options)
    if options["precision"] is None:
        device = pick_device("cpu" if options["accelerator"] == "cpu" else "auto")
        options["precision"] = "bf16-mixed" if has_native_bfloat16(device) else "32-true"
    if isinstance(options["val_check_interval"], int):  # Lightning counts batches; we count steps.
        options["val_check_interval"] *= options["accumulate_grad_batches"]
    if options["enable_progress_bar"]:
        callbacks = [*callbacks, TQDMProgressBar(refresh_rate=1 if sys.stdout.isatty() else 100)]
    fixed: dict[str, Any] = {
        "callbacks": callbacks,
        "plugins": _slurm_plugin(),
        "default_root_dir": home,  # Under SLURM, Lightning resumes any hpc_ckpt file that is there.
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
        "check_val_every_n_epoch": None,
        "num_sanity_val_steps": 0,
    }
    try:
        return Trainer(**(fixed | options))
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise RestoreError(
            f"Lightning refused the trainer's settings: {first_line(error)}"
        ) from error


def _check_processes(trainer: Trainer, in_sweep: bool) -> None:
    started = int(os.environ["WORLD_SIZE"]) if TorchElasticEnvironment.detect() else srun_tasks()
    wanted = trainer.num_nodes * trainer.num_devices
    require(
        started in (1, wanted),
        f"srun or torchrun started {started} processes, and trainer.num_nodes={trainer.num_nodes} "
        f"with trainer.devices={trainer.num_devices} needs {wanted}. Make the two agree.",
    )
    launcher = trainer.strategy.launcher
    if in_sweep and isinstance(launcher, _SubprocessScriptLauncher):
        require(
            launcher.cluster_environment.creates_processes_externally,
            "With -m, DDP would rerun the whole sweep in each process. "
            "Use trainer.strategy=ddp_spawn.",
        )


def _slurm_plugin() -> ClusterEnvironment | None:
    """A lone SLURM task starts a process for each device itself, as it would on a workstation."""
    if "SLURM_JOB_ID" not in os.environ or TorchElasticEnvironment.detect():
        return None
    return srun_environment() if srun_tasks() > 1 else LightningEnvironment()


def _quieten_lightning() -> None:
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for hint in (
        "LeafSpec",
        "many workers",
        "in eval mode",
        "`srun`",
        "mid-epoch|ended before the epoch",
    ):
        warnings.filterwarnings("ignore", f".*({hint})")
