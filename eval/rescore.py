"""`python -m eval.rescore`: adds metrics to finished runs, from their saved images alone."""

import argparse
from pathlib import Path

from eval.metrics import METRICS, describe_scores
from restore.config.cli import find_own_modules, short_errors
from restore.config.options import Folders


def rescore(
    places: list[Path], metrics: list[str], device: str = "auto", folders: Folders = ()
) -> None:
    # Late, so that help is quick.
    from eval.metrics.own import declared_in, own_metrics
    from eval.results import finished_runs
    from eval.scoring import check_metrics, score
    from restore.engine.devices import pick_device
    from restore.engine.process import tune_process

    tune_process()
    own = own_metrics({"names": metrics, "own": declared_in(folders)})
    for folder in finished_runs(places):
        with folder.locked():
            summary = folder.summary()
            names = summary["names"]
            smallest = min(min(folder.pixels("truth", name).shape[:2]) for name in names)
            check_metrics(metrics, len(names), smallest, own)
            summary |= score(folder, names, metrics, own, pick_device(device), changed=False)
            folder.write_summary(summary)
        print(f"{folder.path.name}: {describe_scores(summary)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m eval.rescore", description="Add metrics to finished runs."
    )
    parser.add_argument("folders", nargs="+", type=Path, help="output folders of runs or sweeps")
    parser.add_argument(
        "--metrics", nargs="+", required=True, help=f"{', '.join(METRICS)}, or your own"
    )
    parser.add_argument("--config-dir", type=Path, help="the folder that declares your own metrics")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    find_own_modules()
    folders = [arguments.config_dir.resolve()] if arguments.config_dir else []
    with short_errors():
        rescore(arguments.folders, arguments.metrics, arguments.device, folders)


if __name__ == "__main__":
    main()
