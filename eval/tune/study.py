"""An Optuna study with a fixed number of trials, which processes share and a kill does not harm.

The budget is a row of numbered turns. A process holds a turn's lock while it runs the trial, so an
unfinished trial whose lock is free belongs to a process that died, and its turn is taken again.
"""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.samplers import BaseSampler, GPSampler, PartialFixedSampler
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from eval.tune.space import Space
from restore.errors import RestoreError
from restore.maths.seeds import derive_seed

JOURNAL = "journal.log"
STARTUP_TRIALS = 3

Objective = Callable[[dict[str, Any]], float | None]
"""The score of some settings; None if they made the sampler diverge."""


class Search:
    def __init__(self, folder: Path, space: Space, higher_is_better: bool, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.folder, self.space, self.seed = folder, space, seed
        self.worst = -math.inf if higher_is_better else math.inf
        journal, lock = folder / JOURNAL, FileLock(folder / ".journal.lock")
        with lock:
            _drop_torn_line(journal)
        try:
            # Optuna's own lock is a file that a killed process leaves behind.
            storage = JournalStorage(JournalFileBackend(str(journal), lock))  # type: ignore[arg-type]
        except (ValueError, KeyError) as error:
            raise RestoreError(f"{journal} is damaged. Delete it to search again.") from error
        self.study = optuna.create_study(
            storage=storage,
            study_name="search",
            direction="maximize" if higher_is_better else "minimize",
            load_if_exists=True,
        )

    def run(self, trials: int, objective: Objective) -> list[FrozenTrial] | None:
        """Take each free turn. Returns all the turns' trials, unless another process still has one."""
        for turn in range(trials):
            with suppress(Timeout), FileLock(self.folder / f".turn{turn}.lock", timeout=0):
                if turn not in self._finished():
                    self._take(turn, objective)
        finished = self._finished()
        whole = all(turn in finished for turn in range(trials))
        return [finished[turn] for turn in range(trials)] if whole else None

    def _finished(self) -> dict[int, FrozenTrial]:
        trials = self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        return {trial.user_attrs["turn"]: trial for trial in trials}

    def _take(self, turn: int, objective: Objective) -> None:
        for abandoned in self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            if abandoned.user_attrs.get("turn") == turn:
                self.study.tell(abandoned.number, state=TrialState.FAIL)
        with warnings.catch_warnings(
            action="ignore"
        ):  # On experimental classes and infinite scores.
            self.study.sampler = self._sampler(turn)
            trial = self.study.ask()
            trial.set_user_attr("turn", turn)
            settings = self.space.suggest(trial)
        score = objective(settings)
        self.study.tell(trial, self.worst if score is None else score)

    def _sampler(self, turn: int) -> BaseSampler:
        """A Gaussian process, which suits few and costly trials. The first has the present settings."""
        seed = derive_seed(self.seed, turn) % 2**32
        sampler = GPSampler(seed=seed, n_startup_trials=STARTUP_TRIALS)
        return sampler if turn else PartialFixedSampler(self.space.start, sampler)


def _drop_torn_line(journal: Path) -> None:
    """A full disk can leave half a line, and what was appended to that would be unreadable."""
    with journal.open("a+b") as file:
        file.seek(0)
        file.truncate(file.read().rfind(b"\n") + 1)
