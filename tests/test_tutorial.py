"""The tutorial, run from its own text at tiny sizes."""

import re
import runpy
import shlex
from pathlib import Path

from commands import main, read

from eval.preset import Preset

TEXT = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()
FILES = dict(re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", TEXT, re.M | re.S))
SCRIPT = "".join(re.findall(r"^```sh\n(.*?)^```", TEXT, re.M | re.S))
SMALLER = {"size=96": "size=24 dataset.limit=1", "crop=48": "crop=16", "trials=6": "trials=2"}
SMALLER |= {",subdaps_fast": "", ",inpainting": ""}


def test_the_tutorial_ends_with_its_table_and_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)
    script = SCRIPT.replace("\\\n", "")
    for old, new in SMALLER.items():
        assert old in script
        script = script.replace(old, new)
    for _python, first, *rest in map(shlex.split, script.splitlines()):
        if first == "-m":
            assert main(*rest) == 0
        else:
            runpy.run_path(first)

    winners = {w.case.sampler: w.settings for w in Preset.read(Path("preset/tuned.yaml")).winners}
    for summary in map(read, Path("results").glob("*/summary.json")):
        sampler = summary["config"]["sampler"]
        assert winners[sampler["name"]].items() <= sampler.items()
        assert summary["metrics"]["psnr"] > summary["input_psnr"]
    rows = [
        row.split(" & ")[0] for row in Path("results/report/table.tex").read_text().splitlines()
    ]
    assert {"Input", "DPIR", "Descent (ours)"} <= set(rows)
    table, figure = re.findall(r"\{(results/.*)\}", FILES["paper.tex"])
    assert "{Interlacing}" in Path(f"{table}.tex").read_text()
    assert Path(figure).read_bytes().startswith(b"%PDF")
