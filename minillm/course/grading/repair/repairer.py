"""Looking for a repair in a task of either language, and putting what is found into words."""

import ast
import warnings
from pathlib import Path
from typing import NamedTuple

from minillm.course.catalog import Chapter
from minillm.course.exercises.loading import Attempt
from minillm.course.grading.cases import Case, Run
from minillm.course.grading.repair.edits import Edit
from minillm.course.grading.repair.in_c import FIRST_EDITS, find_c_repair
from minillm.course.grading.repair.pointing import Pointer, describe_repair, source_line
from minillm.course.grading.repair.search import Search
from minillm.course.watchdog import all_limits

LAST_RESORT_SECONDS = 20.0  # for an edit that hangs where the meter cannot count, as inside NumPy


class Repair(NamedTuple):
    slip: str
    sentence: str
    is_lead: bool = False  # the slip may be elsewhere


def _pointer(edit: Edit, path: Path) -> Pointer:
    node, columns = edit.at, None
    if isinstance(node, ast.expr):
        line = source_line(path, node.lineno).encode()  # a node's columns count bytes
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        before, through = (line[:at].decode(errors="ignore") for at in (node.col_offset, end))
        columns = len(before), len(through)
    return Pointer(edit.slip, edit.hint, node.lineno, columns, edit.is_lead)


class Repairer:
    """Looks for one edit that repairs a task and then, if asked, for two."""

    def __init__(
        self, chapter: Chapter, attempt: Attempt, runs: list[Run], not_run: list[Case]
    ) -> None:
        failing = [case for case, outcome in runs if outcome.fault]
        passing = [case for case, outcome in runs if not outcome.fault]
        self.chapter, self.attempt, self.cases = chapter, attempt, failing + not_run + passing
        self.search = None
        if not attempt.task.in_c:
            hangs = runs[-1].outcome.hung
            self.search = Search(chapter, attempt, self.cases, len(failing), hangs=hangs)

    def _pointers(self, edits: int) -> list[Pointer]:
        if self.search is None:
            return find_c_repair(self.chapter, self.attempt, self.cases) if edits == 1 else []
        with warnings.catch_warnings(action="ignore"), all_limits(LAST_RESORT_SECONDS, printed=0):
            found = self.search.one_edit() if edits == 1 else self.search.two_edits()
        return [_pointer(edit, self.attempt.path) for edit in found]

    def find(self, edits: int) -> Repair | None:
        return self._describe(self._pointers(edits))

    def find_quickly(self) -> Repair | None:
        """For a task in C: try only the likeliest edits, which take one run of the compiler."""
        return self._describe(find_c_repair(self.chapter, self.attempt, self.cases, FIRST_EDITS))

    def _describe(self, pointers: list[Pointer]) -> Repair | None:
        if not pointers:
            return None
        slip = "+".join(pointer.slip for pointer in pointers)
        is_lead = any(pointer.is_lead for pointer in pointers)
        return Repair(slip, describe_repair(pointers, self.attempt.path), is_lead)
