"""`minillm grade`, on the folders that a teacher is handed."""

import csv
import shutil

import pytest

from minillm.cli.main import main
from minillm.course.exercises.stubs import solution_files, stub_files
from minillm.course.teaching.marks import Row, as_csv, commonest_mistakes
from minillm.course.teaching.submissions import find_submissions
from tests.course.harness import COURSE, edited

ATTENTION = COURSE.chapter("03")
NO_SCALE = edited(ATTENTION, (" / math.sqrt(q.shape[-1])", ""))


def solution(number, name="exercise.py"):
    return solution_files(COURSE.chapter(number))[name]


def hand_in(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {(row["student"], row["task"]): row for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    ("path", "chapter", "student"),
    [
        ("ada/my-course/chapters/03/exercise.py", "03", "ada"),
        ("ada/03/exercise.py", "03", "ada"),
        ("Ada Lovelace_123_file/homework.py", "05", "Ada Lovelace_123_file"),
        ("10/exercise.py", "03", "10"),  # a student's number
        ("03/ada.py", "03", "ada"),
        ("chapter 10/ada/exercise.py", "10", "ada"),
        ("ada_ch3.py", "03", "ada"),
        ("student03.py", "03", "student03"),
        ("ada-16.c", "16", "ada"),
        ("ada_own_engine.py", "own-engine", "ada"),
    ],
)
def test_a_file_is_placed(tmp_path, path, chapter, student):
    name = "exercise.c" if path.endswith(".c") else "exercise.py"
    found = find_submissions(COURSE, hand_in(tmp_path, {path: solution(chapter, name)}))
    assert list(found.submissions) == [(student, chapter)]
    assert not found.unplaced


def test_what_cannot_be_placed_is_reported(tmp_path):
    files = {
        "ada/03/exercise.py": NO_SCALE,
        "ada/03/copy.py": NO_SCALE,
        "bo.zip": "",
        "cy.py": "print(1)",
        "di.py": "def block(): ...\ndef decode(): ...\ndef lookup(): ...\n",
        "ed/notes.txt": "",
    }
    found = find_submissions(COURSE, hand_in(tmp_path, files))
    reasons = {path.relative_to(tmp_path).as_posix(): why for path, why in found.unplaced.items()}
    assert reasons.keys() == {"ada/03/copy.py", "bo.zip", "cy.py", "di.py", "ed"}
    assert "05 or 14" in reasons["di.py"]
    assert found.submissions["ada", "03"].files[".py"].name == "exercise.py"


def test_a_class_is_graded_with_the_teachers_tests(course_folder, tmp_path, capsys):
    folder = tmp_path / "handed in"
    shutil.copytree(course_folder, folder / "ada")
    files = {
        "ada/chapters/03/exercise.py": NO_SCALE,
        "ada/chapters/03/test_chapter.py": "",
        "ada/chapters/03/conftest.py": "raise SystemExit",
        "ada/minillm/attention.py": solution("03"),
        "=Zoë.py": NO_SCALE + "open('litter', 'w').close()\n",
        "bo/03/exercise.py": solution("03") + "import os; os._exit(0)\n",
        "cy_02.py": stub_files(COURSE.chapter("02"))["exercise.py"],
    }
    table = tmp_path / "marks.csv"
    assert main(["grade", str(hand_in(folder, files)), "--csv", str(table)]) == 0
    rows = read_rows(table)
    assert len(rows) == 4 * 7
    for student in ("ada", "'=Zoë"):
        assert rows[student, "attention"]["slip"] == "no_scale"
        assert rows[student, "causal_mask"]["state"] == "done"
    assert rows["bo", "attention"]["state"] == "not graded"
    assert rows["cy", "attention"]["state"] == "not handed in"
    screen = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["ada", "6/7", "6/7"] in screen
    assert ["2", "03", "attention", "no_scale"] in screen
    assert not list(tmp_path.rglob("litter"))


def test_a_submission_is_stopped_at_the_time_limit(tmp_path):
    endless = solution("03") + "import itertools\nsum(itertools.repeat(0))\n"
    folder, table = hand_in(tmp_path / "in", {"ada.py": endless}), tmp_path / "marks.csv"
    for _ in range(2):  # the second run may replace the first one's table
        assert main(["grade", str(folder), "--csv", str(table), "--time-limit", "1"]) == 0
    assert {row["state"] for row in read_rows(table).values()} == {"not graded"}


def test_another_file_is_not_replaced(tmp_path, capsys):
    hand_in(tmp_path, {"in/ada.py": NO_SCALE, "class list.csv": "name,email\n"})
    for name in ("class list.csv", "in/ada.py"):
        before = (tmp_path / name).read_bytes()
        assert main(["grade", str(tmp_path / "in"), "--csv", str(tmp_path / name)]) == 2
        assert (tmp_path / name).read_bytes() == before
        assert "was not replaced" in capsys.readouterr().err


def test_a_students_own_course_is_not_used_for_grading(course_folder, capsys):
    assert main(["grade", ".."]) == 2
    assert "course folder of your own" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", " =1", "\n=1", "＝1"])
def test_a_formula_stays_text(text):
    data = as_csv([Row(text, "03", "attention", "failed", message=f"{text}\x1b[2J")])
    _, row = csv.reader(data.decode("utf-8-sig").splitlines(keepends=True))
    assert (row[0], row[6]) == (f"'{text}", f"'{text}?[2J")


def test_a_pair_counts_as_both_of_its_slips():
    rows = [Row(name, "03", "t", "failed", slip=slip) for name, slip in [("a", "x+y"), ("b", "y")]]
    assert commonest_mistakes(rows) == [(("03", "t", "y"), 2), (("03", "t", "x"), 1)]
