"""Judging a project's file, one stage at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from minillm.course.catalog import Chapter, short_path
from minillm.course.standalone import differences
from minillm.course.standalone.differences import WrongStep
from minillm.course.standalone.mistakes import Run, outcome_with, recognise
from minillm.course.standalone.running import Call, Outcome, run_alone
from minillm.course.standalone.source import line_of, obstacle, quote

USE_TRACE = 'To find the layer and step, call trace: see "Debugging" in the lesson.'


@dataclass(frozen=True)
class Case:
    call: Call
    expect: Any
    about: str
    meaning: str = ""  # what a failure shows, where the earlier cases leave only one cause


@dataclass(frozen=True)
class Stage:
    cases: Callable[[], Iterable[Case]]
    needs: tuple[str, ...] = ()  # earlier stages, whose mistakes would fail this one too
    # For a stage with no entry point of its own: a pattern in the file that shows work on it.
    sign: str = ""


@dataclass(frozen=True)
class Finding:
    """Why a stage is not done. With no message, it is not started."""

    message: str = ""
    mistakes: tuple[str, ...] = ()
    printed: str = ""
    unsafe: bool = False  # it hung or crashed


@dataclass
class Judge:
    project: Chapter
    stages: Mapping[str, Stage]
    source: str
    path: Path
    debugging: bool = False
    _findings: dict[str, Finding | None] = field(default_factory=dict)
    _cannot_load: Finding | None = None

    def finding(self, name: str) -> Finding | None:
        """None if the stage is done."""
        if name not in self._findings:
            self._findings[name] = self._judge(name)
        return self._findings[name]

    def run(self, name: str, calls: list[Call]) -> list[Outcome]:
        allowed = self.project.part_of(name) > 1
        return run_alone(
            self.source, self.path, calls, with_tokenizers=allowed, debugging=self.debugging
        )

    def _judge(self, name: str) -> Finding | None:
        stage, wanted = self.stages[name], self.project.task(name).entry_points
        missing = [entry for entry in wanted if not line_of(self.source, entry)]
        if len(missing) == len(wanted):
            return Finding()
        started = re.search(stage.sign, re.sub(r"(?m)(^| )# .*", "", self.source))
        if problem := obstacle(self.source, self.path):
            return Finding(problem if started else "")
        if self._cannot_load:
            return self._cannot_load if started else Finding()
        if missing:
            return Finding(f"This stage also needs `{missing[0]}`. See the top of exercise.py.")
        if hung := [n for n in stage.needs if (known := self._findings.get(n)) and known.unsafe]:
            return Finding(_waits_for(hung[0]) if started else "", unsafe=True)

        cases = list(stage.cases())
        outcomes = self.run(name, [case.call for case in cases])
        runs = list(zip(cases, outcomes, strict=False))
        case, first = next(((c, o) for c, o in runs if _fault(c, o)), (None, None))
        if case is None or first is None:
            return None
        if not started or (first is outcomes[0] and first.error.startswith("NotImplementedError")):
            return Finding()
        if first.loading:
            advice = 'This ran on import. Put trial code under `if __name__ == "__main__":`.'
            advice = "" if "may not import" in first.error else f"\n{advice}"
            self._cannot_load = Finding(self._error(first) + advice, (), first.printed, True)
            return self._cannot_load
        if unfinished := next((n for n in stage.needs if self.finding(n)), None):
            too_early = self.finding(unfinished) == Finding() and self.project.part_of(name) > 1
            return Finding() if too_early else Finding(_waits_for(unfinished), unsafe=first.fatal)
        return self._explain(name, case, first, [Run(c.call, o, c.expect) for c, o in runs])

    def _explain(self, name: str, case: Case, yours: Outcome, runs: list[Run]) -> Finding:
        step, advice = self._locate(case, yours)
        failed = Run(case.call, yours, case.expect)
        mistakes = [] if case.meaning else recognise(self.project, name, failed, runs, step)
        lines = ["There are two mistakes."] * (len(mistakes) == 2)
        lines += [mistake.explanation for mistake in mistakes]
        if yours.error:
            lines.append(self._error(yours))
        elif not mistakes:
            lines.append(case.meaning or _fault(case, yours))
        elif not hasattr(case.expect, "shape"):  # text and ids say more than rows of floats
            lines.append(_fault(case, yours))
        if step:
            lines.append(step.sentence)
        elif advice and not (mistakes or yours.error):
            lines.append(advice)
        lines += _describe_case(case)
        names = tuple(mistake.name for mistake in mistakes)
        return Finding("\n".join(lines), names, yours.printed, runs[-1].yours.fatal)

    def _locate(self, case: Case, yours: Outcome) -> tuple[WrongStep | None, str]:
        """The first traced value that is wrong, or else advice on tracing."""
        right = outcome_with(self.project, case.call)
        if not right.steps:
            return None, ""
        if not yours.steps:
            return None, USE_TRACE
        if fault := differences.tracing_fault(yours, right):
            return None, fault
        last = yours.steps[-1][0]
        advice = f"Every value that you traced is right, so look after the last `{last}`."
        return differences.first_wrong_step(yours, right), advice

    def _error(self, outcome: Outcome) -> str:
        where = [quote(self.source, self.path, outcome.line)] if outcome.line else []
        return "\n".join([outcome.error, *where])


def _waits_for(name: str) -> str:
    return f"This stage builds on `{name}`. Finish that one first."


def _fault(case: Case, outcome: Outcome) -> str:
    if isinstance(case.expect, int) and not outcome.error:
        return "" if outcome.value == case.expect else case.meaning
    return outcome.error or differences.describe(outcome.value, case.expect) or ""


def _describe_case(case: Case) -> Iterator[str]:
    yield f"The case: {case.about}."
    path, *others = case.call[1]
    yield f"  {'file ' if path.is_file() else 'model'}     {short_path(path)}"
    for given in others:
        if isinstance(given, str | list):
            shown = repr(given)
            yield f"  input     {shown if len(shown) <= 70 else shown[:68] + ' …'}"
