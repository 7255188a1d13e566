"""The pytest plugin: its options, and `--mine`. The grading itself is in grading/session.py."""

import re
from collections.abc import Generator
from pathlib import Path

import pytest

from minillm.course.catalog import Chapter
from minillm.course.grading.session import GradingSession
from minillm.course.grading.state import remember_parity
from minillm.course.invocation import command, spell_out_mine
from minillm.course.mine import Mine, running_mine, select_chapters
from minillm.errors import MinillmError

SELECTING_OPTIONS = ("keyword", "markexpr", "deselect", "collectonly", "lf")
REPAIRS = 3  # a search takes a few seconds, and a learner works on one task at a time


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("minillm").addoption
    add("--solution", action="store_true", help="test the finished modules, not your exercises")
    add("--mine", metavar="CHAPTERS", nargs="?", const="all", help="run tests/ on your functions")
    add("--exercise", metavar="FILE", type=Path, help="grade this file as the chapter's exercise")
    add("--verdicts", metavar="FILE", type=Path, help="write the result as JSON")
    search = "search for a repair in at most N failing tasks"
    add("--repairs", metavar="N", type=int, default=REPAIRS, help=search)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(args: list[str]) -> None:
    args[:] = spell_out_mine(args)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "task(name): the task that a chapter's test judges")
    _read_mine_as_paths(config)
    if (given := config.option.exercise) and not given.is_file():
        raise pytest.UsageError(f"--exercise: there is no file {given}")
    grading = GradingSession(config)
    config.pluginmanager.register(grading, "minillm-grading")
    if config.option.mine is not None:
        config.pluginmanager.register(MineSession(grading), "minillm-mine")


def _read_mine_as_paths(config: pytest.Config) -> None:
    """`pytest --mine chapters/03`, with no other path, asks for that chapter's own tests."""
    selection = config.option.mine or ""
    if selection.startswith("chapters") and config.args_source != pytest.Config.ArgsSource.ARGS:
        config.args = [str(config.rootpath / folder) for folder in selection.split(",")]
        config.args_source, config.option.mine = pytest.Config.ArgsSource.ARGS, None


def _require_running(chapters: list[Chapter], mine: Mine) -> None:
    """A phase's parity test proves nothing about tasks that are not the learner's own."""
    missing = []
    for chapter in chapters:
        running = mine.swaps.get(chapter.number, {})
        if tasks := [task.name for task in chapter.tasks if task.name not in running]:
            missing.append(f"  chapter {chapter.number}: {', '.join(tasks)}")
    if missing:
        heading = "This phase has tasks that are not started, or that cannot be run:"
        print("", heading, *missing, f"See what is next: {command('minillm progress')}", sep="\n")
        pytest.exit("the phase is not finished", returncode=1)


class MineSession:
    """Runs the tests with the learner's tasks swapped in, and notes a parity test that passes."""

    def __init__(self, grading: GradingSession) -> None:
        self.config, self.course, self.notes = grading.config, grading.course, grading.notes

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        selection = self.config.option.mine
        try:
            chapters = select_chapters(self.course, selection)
        except MinillmError as error:
            raise pytest.UsageError(str(error)) from None
        names = (re.fullmatch(r"test_phase(\d)\.py", item.path.name) for item in session.items)
        phases = {int(name[1]) for name in names if name}
        with running_mine(selection, self.notes.append, self.course) as mine:
            try:
                _require_running([c for c in chapters if c.phase in phases], mine)
                finished = yield
                if not session.testsfailed and self._runs_whole_files():
                    for phase in phases:
                        remember_parity(self.course, phase, chapters)
                return finished
            except (session.Failed, pytest.exit.Exception) as error:  # no fault of the learner's
                stopped = error
        raise stopped

    def _runs_whole_files(self) -> bool:
        options = self.config.option
        picks = any(getattr(options, name, None) for name in SELECTING_OPTIONS)
        return not picks and not any("::" in argument for argument in self.config.args)
