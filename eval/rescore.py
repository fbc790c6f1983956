"""`python -m eval.rescore`: adds metrics to finished runs, from their saved images alone."""

import argparse
from pathlib import Path

from eval.metrics import LABELS, describe_scores
from restore.config.cli import short_errors


def rescore(places: list[Path], metrics: list[str], device: str = "auto") -> None:
    # Late, so that help is quick.
    from eval.results import finished_runs
    from eval.scoring import check_metrics, score_again
    from restore.engine.devices import pick_device
    from restore.engine.process import tune_process

    tune_process()
    for folder in finished_runs(places):
        with folder.locked():
            summary = folder.summary()
            names = summary["names"]
            smallest = min(min(folder.pixels("truth", name).shape[:2]) for name in names)
            check_metrics(metrics, len(names), smallest)
            summary |= score_again(folder, names, metrics, pick_device(device), changed=False)
            folder.write_summary(summary)
        print(f"{folder.path.name}: {describe_scores(summary['metrics'])}")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m eval.rescore", description="Add metrics to finished runs."
    )
    parser.add_argument("folders", nargs="+", type=Path, help="output folders of runs or sweeps")
    parser.add_argument("--metrics", nargs="+", choices=LABELS, required=True)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    with short_errors():
        rescore(arguments.folders, arguments.metrics, arguments.device)


if __name__ == "__main__":
    main()
