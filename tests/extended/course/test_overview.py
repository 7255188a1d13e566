"""`minillm progress`: the whole course on one screen, and its totals."""

import re

import pytest

from minillm.cli.main import main
from minillm.course.grading.results import Result, Verdict
from minillm.course.overview import overview, overview_json
from tests.course.harness import COURSE


def test_progress_fits_one_screen(course_folder, capsys):
    assert main(["progress"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80


def results_with(*done):
    """As if these chapters, and these stages of the project, were done."""

    def verdict(unit, task):
        is_done = unit.number in done or (unit.standalone and task.name in done)
        return Verdict(task.name, "done" if is_done else "not started", "exercise.py", 1)

    units = [unit for unit in COURSE.units if unit.tasks]
    return {u.number: Result([verdict(u, task) for task in u.tasks], []) for u in units}


PART_ONE = COURSE.chapter("own-engine").parts[0].tasks


@pytest.mark.parametrize(
    ("done", "parts"),
    [(["05"], []), (["06"], ["1"]), (["06", *PART_ONE], []), (["06", "10", *PART_ONE], ["2"])],
)
def test_progress_points_to_the_project_after_chapters_06_and_10(course_folder, done, parts):
    screen = "\n".join(text for text, _ in overview(COURSE, results_with(*done)))
    assert re.findall(r"^Optional .* own-engine \(part (\d)\)", screen, re.M) == parts


def test_the_project_is_outside_the_totals():
    before, after = (overview_json(COURSE, results_with("01", *more)) for more in ((), PART_ONE))
    assert [unit["done"] for unit in after.pop("named") if unit["chapter"] == "own-engine"] == [4]
    assert after.items() <= before.items()
    assert (after["done"], after["total"], after["next"]["chapter"]) == (7, 99, "02")
