"""Who may import whom. An import inside a function counts as much as one at the top."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    ["errors"],
    ["files", "maths", "schedule", "solvers", "noise"],
    ["networks"],
    ["operators", "priors"],
    ["run", "data_steps"],
    ["samplers"],
    ["engine"],
    ["config", "learning"],
    ["jobs"],
    ["photo", "solving"],
    ["", "__main__"],
]
"""The rooms of `restore`, lowest first. None imports from a later line."""
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("restore", "eval", "train")
    for path in (ROOT / package).rglob("*.py")
}


def imports(module):
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            inner = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in FILES else node.module for name in inner)


IMPORTS = {module: set(imports(module)) for module in FILES}


def room(module):
    return [*module.split("."), ""][1]


def importers(package):
    return {m for m, names in IMPORTS.items() if package in {n.split(".")[0] for n in names}}


def test_there_is_no_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= FILES.keys()


@pytest.mark.parametrize("command", ["eval", "train"])
def test_nothing_else_imports_a_command(command):
    assert {module.split(".")[0] for module in importers(command)} == {command}


def test_the_library_is_layered():
    level = {name: index for index, names in enumerate(LAYERS) for name in names}
    library = [module for module in FILES if module.split(".")[0] == "restore"]
    assert not {room(module) for module in library} - level.keys(), "Add the room to LAYERS."
    upward = [
        f"{module} imports {name}"
        for module in library
        for name in IMPORTS[module] & set(library)
        if level[room(name)] > level[room(module)]
    ]
    assert not upward


@pytest.mark.parametrize(
    ("package", "home"),
    [("hydra", "config"), ("omegaconf", "config"), ("lightning", "jobs"), ("wandb", "jobs")],
)
def test_a_framework_stays_in_one_room_of_the_library(package, home):
    assert {room(m) for m in importers(package) if m.startswith("restore")} == {home}
