"""Sharing a job among the processes that torchrun, `fabric run` or SLURM's srun started."""

import atexit
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

from restore.config.cli import describe
from restore.errors import RestoreError

if TYPE_CHECKING:
    from lightning.fabric.plugins.environments import SLURMEnvironment


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    local_rank: int = 0
    count: int = 1

    def share(self, message: str | None) -> list[str]:
        """Wait for all the processes, and return every message that one of them gave."""
        messages = [message] * self.count
        if self.count > 1:
            import torch.distributed

            torch.distributed.all_gather_object(messages, message)
        return [text for text in messages if text]

    @contextmanager
    def together(self) -> Iterator[None]:
        """All processes leave the block at once, and all fail if one does."""
        try:
            yield
        except Exception as error:
            self.share(describe(error))
            raise
        if messages := self.share(None):
            raise RestoreError(messages[0])


def srun_tasks() -> int:
    """How many copies of this command srun started. SLURM_NTASKS is only what the job reserved."""
    in_shell = os.isatty(0)  # Of `srun --pty bash`, whose other tasks do not run what is typed.
    return 1 if in_shell else int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))


def cpus_for_each(local_processes: int) -> int:
    """A process's share of the CPUs that the system and SLURM let the job use on this machine."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for_task = os.environ.get("SLURM_CPUS_PER_TASK")
    if for_task and srun_tasks() > 1:  # Each process is a task, with CPUs of its own.
        return min(allowed, int(for_task))
    granted = int(os.environ.get("SLURM_CPUS_ON_NODE") or for_task or allowed)
    return min(allowed, granted) // local_processes


def srun_environment() -> SLURMEnvironment:
    """Lightning's view of srun's tasks, told of this step and not of the whole job."""
    from lightning.fabric.plugins.environments import SLURMEnvironment

    nodes, job, step = (
        int(os.environ[f"SLURM_{n}"]) for n in ("STEP_NUM_NODES", "JOB_ID", "STEP_ID")
    )
    defaults = {
        "SLURM_NTASKS_PER_NODE": math.ceil(srun_tasks() / nodes),  # `srun -n` does not set it.
        "MASTER_ADDR": SLURMEnvironment.resolve_root_node_address(
            os.environ["SLURM_STEP_NODELIST"]
        ),
        "MASTER_PORT": 15000 + (job * 101 + step) % 10000,  # Steps may run side by side.
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, str(value))
    return SLURMEnvironment()


@cache
def join_processes() -> Processes:
    if int(os.environ.get("WORLD_SIZE") or srun_tasks()) == 1:
        return Processes()
    import torch.distributed
    from lightning.fabric.plugins.environments import TorchElasticEnvironment

    cluster = TorchElasticEnvironment() if "WORLD_SIZE" in os.environ else srun_environment()
    os.environ.update(MASTER_ADDR=cluster.main_address, MASTER_PORT=str(cluster.main_port))
    rank, count = cluster.global_rank(), cluster.world_size()
    # Shards can end days apart; a process that dies is noticed at once, whatever the timeout.
    torch.distributed.init_process_group(
        "gloo", rank=rank, world_size=count, timeout=timedelta(days=14)
    )
    atexit.register(torch.distributed.destroy_process_group)
    return Processes(rank, cluster.local_rank(), count)
