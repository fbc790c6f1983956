"""Searches, on a sampler whose best settings are known, and the presets that they write."""

import math
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from commands import eval_line, images, main, read
from helpers import write_photos
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from eval.likeness import first_copy, thumbnail
from eval.preset import Preset
from eval.tune.space import Range, Space
from eval.tune.study import JOURNAL, Search
from restore import RestoreError
from restore.config.objects import create
from restore.config.options import options, read_option
from restore.config.presets import Situation

DIMMER = """
from dataclasses import dataclass
from restore.samplers import Sampler

@dataclass(frozen=True)
class Dimmer(Sampler):
    gain: float
    steps: int = 1

    def __call__(self, run):
        return run.y * (self.gain if self.gain < 1.9 else 1e9)
"""
NOISELESS = ["task=denoising", "noise.sigma=0"]
PRESET = Path("preset/tuned.yaml")


@pytest.fixture
def tune(tmp_path, monkeypatch):
    """In a user's folder, with three test images and two others."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "dimmer", raising=False)
    files = {
        "dimmer.py": DIMMER,
        "sampler/dimmer.yaml": "{name: dimmer, _target_: dimmer.Dimmer, gain: 0.3}",
        "space/dimmer.yaml": "gain: {low: 0.2, high: 1.5}",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("others").mkdir()
    for path in sorted(write_photos(Path("test"), 5).iterdir())[3:]:
        path.rename(Path("others", path.name))

    def run(*more):
        line = [
            *images("test"),
            *NOISELESS,
            "sampler=dimmer",
            "tuning.root=others",
            "tuning.trials=3",
        ]
        merged = {each.partition("=")[0]: each for each in (*line, *more)}
        return main(
            "eval.tune", "--config-dir", ".", *sorted(merged.values(), key=lambda o: o != "-m")
        )

    return run


def evaluate(output, *more):
    line = [*images("test"), *NOISELESS, "sampler=dimmer", "preset=tuned", f"output_dir={output}"]
    merged = {each.partition("=")[0]: each for each in (*line, *more)}
    status = main("eval", "--config-dir", ".", *merged.values())
    return status or read(Path(output, "summary.json"))


def test_a_search_finds_the_best_value_and_eval_takes_it_by_name(tune, capsys):
    assert tune("tuning.trials=9", "+sampler.steps=5") == 0
    [winner] = Preset.read(PRESET).winners
    assert winner.settings["gain"] == pytest.approx(1, abs=0.1)
    assert winner.score > winner.score_before + 10
    assert "warning" not in capsys.readouterr().err

    tuned = evaluate("a")
    assert (tuned["labels"], tuned["config"]["preset"]) == ([], "tuned")
    assert tuned["config"]["sampler"].items() >= (winner.settings | {"steps": 5}).items()
    assert evaluate("b", "sampler.gain=0.3")["config"]["sampler"]["gain"] == 0.3
    assert evaluate("c", "noise.sigma=0.1")["labels"] == ["tuned on other measurements"]
    assert evaluate("d", "task=inpainting")["labels"] == ["not tuned"]


def test_each_method_gets_the_same_budget_or_the_table_says_so(tune, capsys):
    assert tune("-m", "sampler=dimmer,ddrm", "task=denoising,hdr", "sampler.steps=2") == 0
    winners = Preset.read(PRESET).winners
    assert {(w.case.sampler, w.case.task, w.trials) for w in winners} == {
        ("dimmer", "denoising", 3),
        ("dimmer", "hdr", 3),
        ("ddrm", "denoising", 3),
    }
    assert "Skipped on hdr: DDRM" in capsys.readouterr().err
    assert tune("tuning.trials=4", "+sampler.steps=2") == 0
    said = capsys.readouterr().err
    assert said.count("  gain=") == 1
    assert "unequal budgets" in said
    assert evaluate("a", "sampler=ddrm")["labels"] == ["tuned with 3 of 4 trials"]
    assert "had other images" in tune("tuning.images=1")


def test_a_winner_on_an_edge_is_warned_of_and_divergence_is_no_end(tune, capsys):
    assert tune("sampler.gain=1.0", "space.gain.low=1.0", "space.gain.high=30.0") == 0
    said = capsys.readouterr().err
    assert "diverged" in said
    assert "Widen space.gain" in said
    assert Preset.read(PRESET).winners[0].on_edge == ["gain"]
    assert "every trial" in tune("sampler.gain=3.0", "space.gain.low=2.0", "space.gain.high=4.0")


def test_a_value_that_grows_with_the_side_is_scaled_for_crops(tune):
    line = "tuning.crop=8", "+space.gain.side_power=1", "sampler.gain=2.0", "tuning.trials=1"
    assert tune(*line) == 0
    [winner] = Preset.read(PRESET).winners
    assert (winner.settings, winner.score) == ({"gain": 2.0}, 100)


def test_tuning_and_test_images_must_not_overlap(tune):
    assert tune("tuning.trials=1") == 0
    Image.open("others/photo4.png").resize((50, 50)).save("test/renamed.jpg", quality=80)
    for refusal in (tune("tuning.name=again"), evaluate("out")):
        assert "test/renamed.jpg is the tuning image 1: photo4.png" in refusal
    assert not Path("out").exists()


def test_a_copy_is_known_and_a_neighbouring_crop_is_not(tmp_path):
    first, *others = sorted(write_photos(tmp_path, 4, 64).iterdir())
    copy = shutil.copy(first, tmp_path / "copy.png")
    assert first_copy([*others, copy], [thumbnail(first)]) == (copy, 0)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("tuning.root=null", "not the test images"),
        ("tuning.root=nowhere", "Check tuning.root"),
        ("tuning.crop=17", "larger than"),
        ("tuning.name=a/b", "must be a word"),
        ("tuning.metric=beauty", "Choose metrics from"),
        ("+tuning.trails=2", "Did you mean trials"),
        ("+space.gian={low:0,high:1}", "Did you mean gain"),
        ("space.gain.low=2", "must be like"),
        ("sampler=poster/dps_0.3", "declares no search space"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tune, override, message):
    assert message in tune(override)
    assert not Path("outputs").exists() and not PRESET.exists()


def test_a_file_that_is_no_preset_is_neither_used_nor_overwritten(tune, photos):
    PRESET.parent.mkdir()
    PRESET.write_text("mine: 1")
    for refusal in (
        tune(),
        main("eval", "--config-dir", ".", *eval_line(photos, "o", "preset=tuned")),
    ):
        assert "not a file that `python -m eval.tune` wrote" in refusal
    assert PRESET.read_text() == "mine: 1"


def search(folder, objective, trials=5):
    folder.mkdir(exist_ok=True)
    space = Space.of({"x": {"low": -2.0, "high": 2.0}}, {"x": 1.5}, lambda settings: None)
    found = Search(folder, space, higher_is_better=False, seed=0).run(trials, objective)
    return found and [trial.params["x"] for trial in found]


def test_a_search_that_is_cut_off_ends_as_a_plain_one(tmp_path):
    tried = []

    def objective(settings):
        tried.append(settings["x"])
        if len(tried) == 4:
            raise KeyboardInterrupt  # As after a kill, the trial stays running in the journal.
        return settings["x"] ** 2

    with pytest.raises(KeyboardInterrupt):
        search(tmp_path / "cut", objective)
    with (tmp_path / "cut" / JOURNAL).open("a") as journal:
        journal.write('{"op_code": 5, "wor')
    resumed = search(tmp_path / "cut", objective)
    assert len(tried) == 6
    assert resumed[0] == 1.5
    assert resumed == pytest.approx(search(tmp_path / "plain", objective))


def test_workers_share_a_search_and_keep_its_budget(tmp_path):
    both, tried = Barrier(2, timeout=60), []

    def objective(settings):
        tried.append(settings["x"])
        both.wait()
        return settings["x"] ** 2

    with ThreadPoolExecutor(2) as pool:
        ends = list(pool.map(lambda _: search(tmp_path, objective, 4), range(2)))
    assert len(set(tried)) == len(tried) == 4
    assert sorted(next(filter(None, ends))) == sorted(tried)


@given(st.floats(-3, 3))
def test_an_edge_is_a_twentieth_of_the_scale(power):
    beyond = Range(1e-3, 1e3, log=True).just_beyond(10**power)
    if not math.isclose(abs(power), 2.7):
        assert (beyond is not None) == (abs(power) > 2.7)
    assert beyond is None or math.log10(beyond) * math.copysign(1, power) > 3


@pytest.mark.parametrize("name", [name for name in options("sampler") if "/" not in name])
def test_every_sampler_has_a_space_that_it_accepts(name):
    situation = Situation(name, "compact", "motion_blur", prior="compact")
    present = situation.settings("sampler", name)["sampler"]
    declared = situation.resolve(read_option("space", name))
    space = Space.of(declared, present, lambda settings: create(present | settings))
    assert space.axes.keys() == declared.keys() != set()


def test_the_samplers_own_limit_is_no_edge_and_cannot_be_passed():
    present = read_option("sampler", "ddnm") | {"eta": 0.5, "cutoff": 0.03}

    def space(high):
        declared = {"eta": {"low": 0.2, "high": high}}
        return Space.of(declared, present, lambda settings: create(present | settings))

    assert [list(space(1.0).edges({"eta": eta})) for eta in (0.2, 1.0)] == [["eta"], []]
    with pytest.raises(RestoreError, match=r"Narrow space\.eta"):
        space(1.5)
