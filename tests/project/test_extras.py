"""Extras: the table in minillm/optional.py, and what a missing one tells its user."""

import ast
import re
import shlex
import sys
import tomllib

import pytest

from minillm import optional
from minillm.cli.main import main
from minillm.course.exercises import loading
from minillm.optional import EXTRAS, Extra, MissingExtra, require
from tests.course.harness import COURSE, ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DECLARED = PROJECT["optional-dependencies"]


def names(requirements):
    return {re.match(r"[\w.-]+", requirement)[0].lower() for requirement in requirements}


@pytest.mark.parametrize("name", sorted({*EXTRAS, *DECLARED} - {"course", "dev", "reference"}))
def test_the_table_agrees_with_pyproject_and_the_packages_are_pinned(name):
    pins = re.findall(r"^\S+==", (ROOT / "constraints.txt").read_text(encoding="utf-8"), re.M)
    assert names(EXTRAS[name].packages) == names(DECLARED[name])
    assert names(DECLARED[name]) <= names(pins)


def test_course_is_the_test_tools_and_jupyter():
    assert set(DECLARED["course"]) == {*DECLARED["test"], *DECLARED["jupyter"]}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module == "tools":
            for alias in node.names:
                yield from imported_by(ROOT / "tools" / f"{alias.name}.py")
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module


def test_plain_pytest_imports_only_what_a_fresh_clone_installs(pytestconfig):
    """CI has every development tool, so there a test that needs one would pass unnoticed."""
    present = names([*PROJECT["dependencies"], *DECLARED["test"], *DECLARED["plots"]])
    present |= {"PIL", *sys.stdlib_module_names}  # Pillow comes with matplotlib
    present |= {"minillm", "reference", "tests", "tools"}
    missing = {
        (path.relative_to(ROOT).as_posix(), module)
        for folder in pytestconfig.getini("testpaths")
        for path in (ROOT / folder).rglob("*.py")
        if set(path.relative_to(ROOT).parts).isdisjoint(pytestconfig.getini("norecursedirs"))
        and path.name != "exercise.py"  # a learner's file may import anything
        for module in imported_by(path)
        if module.partition(".")[0] not in present
    }
    assert not missing


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """An environment that run.py did not make, and in which matplotlib is missing."""
    monkeypatch.setitem(EXTRAS, "plots", Extra("matplotlib", ("absent-plots",), 100))
    monkeypatch.setattr(optional, "ENVIRONMENT", tmp_path)
    monkeypatch.setenv("MINILLM_LAUNCHER", "python3 run.py")  # as in a folder from `minillm init`
    return tmp_path


def test_an_environment_of_the_users_own_gets_a_pip_command(environment, tmp_path, capsys):
    assert main(["attention", "Hi", "--png", str(tmp_path / "heads.png")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    message, _, command = line.partition(" To install it: ")
    assert message == "This needs matplotlib (about 100 MB)."
    words = [word.strip('"') for word in shlex.split(command, posix=False)]
    assert words == [sys.executable, "-m", "pip", "install", "absent-plots"]


def test_an_environment_from_uv_gets_a_uv_command(environment):
    (environment / "pyvenv.cfg").write_text("home = /usr/bin\nuv = 0.9.0\n")
    with pytest.raises(MissingExtra, match=r"uv pip install --python .+ absent-plots$"):
        require("plots")


def test_install_lists_the_extras_and_refuses_an_unknown_one(environment, capsys):
    assert main(["install"]) == 0
    assert re.search(r"^test +installed .*\nplots +about 100 MB", capsys.readouterr().out)
    assert main(["install", "test", "jupiter"]) == 2
    assert "There is no extra 'jupiter'. Choose from test, plots" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("import matplotlib.pyplot as plt", {"plots"}),
        ("def draw():\n    from minillm.viz import plots", {"plots"}),
        ("# matplotlib would draw this", set()),
    ],
)
def test_an_exercise_that_draws_asks_for_plots(line, asked, tmp_path, monkeypatch):
    required, chapter = set(), COURSE.chapter("03")
    monkeypatch.setattr(loading, "require", required.add)
    (tmp_path / "exercise.py").write_text(line, encoding="utf-8")
    loading.load_exercise(chapter, tmp_path / "exercise.py")
    assert required == asked
