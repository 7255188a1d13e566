"""One pytest run of the chapters' tests: whose code is graded, the verdicts and the summary."""

import json
import sys
from collections.abc import Generator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest

from minillm.course.c.compiling import missing_toolchain
from minillm.course.catalog import LANGUAGES, Chapter, read_course, short_path
from minillm.course.exercises.loading import (
    Attempt,
    Exercise,
    exercise_files,
    finished_exercise,
    install_plots_if_imported,
    load_exercise,
)
from minillm.course.grading.diagnosis import Diagnosis
from minillm.course.grading.grader import Grader, NotStarted, WrongAnswer
from minillm.course.grading.results import Result, Verdict
from minillm.course.grading.screen import Line, chapter_screen, encodable, excerpt, next_steps
from minillm.course.grading.stages import StageFailed
from minillm.course.wgsl.process import missing_adapter


def _obstacle(chapter: Chapter, task: str) -> str | None:
    """What this machine lacks for the task."""
    if chapter.c_solution:
        return missing_toolchain()
    return missing_adapter() if chapter.task(task).in_wgsl else None


def _check_language(given: Path, chapters: list[Chapter]) -> None:
    """Refuse a file for --exercise if a chapter has no tasks in its language."""
    language = LANGUAGES.get(given.suffix) if given.suffix != ".py" else None
    if language and not all(chapter.has_tasks_in(given.suffix) for chapter in chapters):
        advice = f"Name the chapter that has tasks in {language}."
        raise pytest.UsageError(f"{given} is {language}. {advice}")
    only_c = [chapter for chapter in chapters if chapter.exercise.suffix == ".c"]
    if given.suffix != ".c" and only_c:
        raise pytest.UsageError(f"{only_c[0].label} has only tasks in C. Give a .c file.")


class GradingSession:
    """The hooks that grade the chapters' tests, and the `task` fixture that those tests take."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.course = read_course(config.rootpath)
        options = config.option
        from_root = config.args_source == pytest.Config.ArgsSource.TESTPATHS
        self.from_root, self.finished = from_root, options.solution or from_root
        paths = [(config.invocation_params.dir / a.split("::")[0]).resolve() for a in config.args]
        chapters = self.course.root.resolve() / "chapters"
        only_chapters = all(path.is_relative_to(chapters) for path in paths)
        # -v, --tb and --pdb ask for pytest's usual output.
        usual = options.verbose > 0 or options.tbstyle != "auto" or options.usepdb
        self.quiet = only_chapters and not (self.finished or usual or options.collectonly)
        if self.quiet:
            options.verbose, options.tbstyle, options.reportchars = -1, "no", "N"
            options.disable_warnings = True
        self.exercises: dict[str, Exercise] = {}
        self.graders: dict[tuple[str, str], Grader] = {}
        self.failures: dict[tuple[str, str], tuple[BaseException, str]] = {}
        self.ran: list[tuple[str, str]] = []  # in order, with repeats
        self.notes: list[str] = []  # shown above the summary
        self.repairs_left = 0 if self.finished else options.repairs
        self.results: dict[str, Result] = {}

    def _subject(self, item: pytest.Item) -> tuple[Chapter, str] | None:
        marker = item.get_closest_marker("task")
        return (self.course.chapter(item.path.parent.name), marker.args[0]) if marker else None

    def _exercise(self, chapter: Chapter) -> Exercise:
        if chapter.number not in self.exercises:
            if self.finished:
                exercise = finished_exercise(chapter)
            else:
                exercise = load_exercise(chapter, self.config.option.exercise)
            self.exercises[chapter.number] = exercise
        return self.exercises[chapter.number]

    @pytest.fixture
    def task(self, request: pytest.FixtureRequest) -> Grader:
        subject = self._subject(request.node)
        assert subject, "a test that takes `task` needs @pytest.mark.task(name)"
        chapter, name = subject
        if self.finished and (obstacle := _obstacle(chapter, name)):
            if obstacle not in self.notes:
                self.notes.append(obstacle)
            pytest.skip(obstacle)
        grader = Grader(chapter, self._exercise(chapter).attempts[name])
        return self.graders.setdefault((chapter.number, name), grader)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        subjects = {item: subject for item in items if (subject := self._subject(item))}
        for item, (_, name) in subjects.items():
            item.extra_keyword_matches.add(name)
        if self.from_root:  # plain `pytest` needs no GPU
            shaders = {item for item, (c, name) in subjects.items() if c.task(name).in_wgsl}
            items[:] = [item for item in items if item not in shaders]
        # `-k attention` means that task, and not also multi_head_attention.
        keyword = self.config.option.keyword
        if keyword in {name for _, name in subjects.values()}:
            items[:] = [i for i in items if i not in subjects or subjects[i][1] == keyword]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        subjects = [subject for item in session.items if (subject := self._subject(item))]
        chapters = list({chapter.number: chapter for chapter, _ in subjects}.values())
        given = self.config.option.exercise
        if given:
            _check_language(given, chapters)
        # These checks may install something. Inside a test, the learner would not see that.
        if any(chapter.c_solution for chapter in chapters):
            missing_toolchain()
        for chapter in chapters:
            if not (self.finished or chapter.standalone):
                install_plots_if_imported(given or chapter.exercise)
        reporter = self.config.pluginmanager.get_plugin("terminalreporter")
        if reporter and chapters:
            reporter.write_line(f"Testing {self._what_is_tested(chapters)}")
        if any(chapter.task(name).in_wgsl for chapter, name in subjects):
            self.notes += filter(None, [missing_adapter()])  # it may install wgpu

    def _what_is_tested(self, chapters: list[Chapter]) -> str:
        options = self.config.option
        if self.finished and options.mine is not None:
            return "the modules in minillm/, with your started tasks swapped in"
        if self.finished:
            return "the finished modules in minillm/, not your exercises"
        files = (exercise_files(chapter, options.exercise).values() for chapter in chapters)
        paths = dict.fromkeys(path for paths in files for path in paths)
        return "your code in " + ", ".join(short_path(path) for path in paths)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (subject := self._subject(item)) and call.when != "teardown":
            key = subject[0].number, subject[1]
            self.ran.append(key)
            if call.excinfo:
                error = call.excinfo.value
                self.failures.setdefault(key, (error, report.capstdout + report.capstderr))
                if isinstance(error, WrongAnswer):
                    report.longrepr = str(error)
                elif call.when == "setup":  # not the learner's doing: show why
                    self.config.option.tbstyle = "short"
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        category, letter, word = yield
        return category, "" if self.quiet else letter, word

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:  # a broken test file is not the learner's doing: show why
            self.config.option.tbstyle = "short"

    def pytest_keyboard_interrupt(self) -> None:
        """After Ctrl-C, or `q` in the debugger, the task that was cut short has not passed."""
        self.repairs_left = 0
        self.ran = [key for key in self.ran if key != self.ran[-1] or key in self.failures]

    def _announce_search(self, task: str) -> None:
        """In C the search compiles many versions of the task, which takes some seconds."""
        screen = self.config.get_terminal_writer()
        screen.line(f"Looking for the mistake in {task}. Press Ctrl-C to skip this.")
        screen.flush()

    def _verdict(self, chapter: Chapter, attempt: Attempt) -> Verdict:
        name, file, line = attempt.task.name, attempt.path.name, attempt.line
        if (chapter.number, name) not in self.failures:
            return Verdict(name, "done", file, line)
        error, printed = self.failures[chapter.number, name]
        if isinstance(error, NotStarted):
            return Verdict(name, "not started", file, line)
        diagnosis, grader = Diagnosis(str(error)), self.graders.get((chapter.number, name))
        unsafe = grader is not None and grader.unsafe
        if isinstance(error, StageFailed):
            diagnosis, unsafe = error.diagnosis, error.unsafe
        elif grader:
            if attempt.task.in_c and self.repairs_left and grader.has_failed_case:
                self._announce_search(name)
            try:
                diagnosis = grader.diagnose(error, repair=self.repairs_left > 0)
                self.repairs_left -= diagnosis.searched
            except KeyboardInterrupt:  # the learner would rather not wait for the search
                self.repairs_left = 0
        return Verdict(
            name,
            "failed",
            file,
            line,
            message=diagnosis.message,
            mistake=diagnosis.mistake,
            printed=excerpt(printed),
            unsafe=unsafe,
            named_by=diagnosis.named_by,
            slip=diagnosis.slip,
        )

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for number, exercise in self.exercises.items():
            chapter = self.course.chapter(number)
            tested = [a for name, a in exercise.attempts.items() if (number, name) in self.ran]
            verdicts = [self._verdict(chapter, attempt) for attempt in tested]
            if verdicts or exercise.problems:
                self.results[number] = Result(verdicts, exercise.problems)
            if exercise.problems:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if path := self.config.option.verdicts:
            data = {number: asdict(result) for number, result in self.results.items()}
            path.write_text(json.dumps(data), encoding="utf-8")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        shown = {v.message for result in self.results.values() for v in result.verdicts}
        lines: list[Line] = [(n, "") for n in self.notes if self.finished or n not in shown]
        if not self.finished and self.results:
            results = [(self.course.chapter(n), result) for n, result in self.results.items()]
            for chapter, result in results:
                lines += [*chapter_screen(chapter, result), ("", "")]
            chapter, result = next((r for r in results if r[1].unfinished), results[-1])
            lines += next_steps(chapter, result, self.config.option.exercise)
        for text, colour in lines:
            terminalreporter.write_line(
                encodable(text, sys.stdout.encoding), **({colour: True} if colour else {})
            )
