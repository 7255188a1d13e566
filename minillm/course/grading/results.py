"""What grading found: a verdict for each task, and a result for each chapter."""

from dataclasses import dataclass
from typing import Any, Literal

State = Literal["done", "failed", "not started"]


@dataclass(frozen=True)
class Verdict:
    task: str
    state: State
    file: str  # its name in the chapter's folder
    line: int
    message: str = ""
    mistake: str | None = None  # its name in the chapter's catalogue
    printed: str = ""  # what the learner's code printed in the first failing test
    unsafe: bool = False  # it hung or crashed
    named_by: str | None = None  # as listed in docs/writing-a-chapter.md
    slip: str | None = None  # a short name for the slip, for counting over a class


@dataclass(frozen=True)
class Result:
    """One chapter's verdicts, in the order of its tasks."""

    verdicts: list[Verdict]
    problems: list[str]  # faults in the file that belong to no task

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Result":
        return Result([Verdict(**verdict) for verdict in data["verdicts"]], data["problems"])

    def tasks(self, state: State) -> list[str]:
        return [verdict.task for verdict in self.verdicts if verdict.state == state]

    @property
    def unfinished(self) -> Verdict | None:
        """What to work on: a task that fails, before one that is not started."""
        pending = (v for s in ("failed", "not started") for v in self.verdicts if v.state == s)
        return next(pending, None)
