"""A course folder that the release laid out, with a learner's work in it, on today's package."""

import json
import shutil

import pytest

from minillm.course.catalog import read_course
from minillm.course.exercises.stubs import has_stub_code, stub_files
from minillm.course.mistakes import catalogue
from tests.compatibility.release import CHECKOUT, python

WORK = [*(f"chapters/{n}/exercise.py" for n in ("01", "02", "07")), "chapters/02/exercise.py.1.bak"]
WORK += ["chapters/03/README.md", "notes.txt"]

# A mistake is an edit to the text of a finished task, so it breaks if that text changes.
APPLY_MISTAKES = """
from minillm.course.catalog import find_course
from minillm.course.mistakes import catalogue
for chapter in find_course().chapters:
    for mistake in catalogue(chapter) if chapter.tasks else ():
        try:
            mistake.files(chapter)
            print("applies")
        except LookupError:
            print(mistake.name)
"""


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


@pytest.fixture(scope="module")
def learners_folder(release, tmp_path_factory):
    """Chapter 01 is half done, 02 has one wrong task and a backup, and 07 is finished."""
    folder = tmp_path_factory.mktemp("learner")
    python(release, "-m", "minillm", "init", ".", cwd=folder)
    started, wrong, finished = (folder / name for name in WORK[:3])
    strides = "return tuple(__import__('math').prod(shape[i + 1 :]) for i in range(len(shape)))"
    edit(started, "raise NotImplementedError  # task 1 of 7", strides)
    edit(wrong, "raise NotImplementedError  # task 1 of 5", "return 'my first attempt'")
    python(release, "-m", "minillm", "reset", "02", cwd=folder)
    shutil.copy(release / "minillm" / "layers.py", wrong)
    edit(wrong, "x @ weight.T", "x @ weight")
    shutil.copy(release / "minillm" / "gqa.py", finished)
    edit(folder / "chapters/03/README.md", "\n", "\nMy note in the margin.\n")
    (folder / "notes.txt").write_text("My notes", encoding="utf-8")
    return folder


@pytest.fixture(scope="module", params=["as laid out", "after init --update"])
def course(request, learners_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    shutil.copytree(learners_folder, folder, dirs_exist_ok=True)
    if request.param == "after init --update":
        python(CHECKOUT, "-m", "minillm", "init", ".", "--update", cwd=folder)
        for name in ("chapters/course.toml", "chapters/16/test_chapter.py", "docs/models.md"):
            assert (folder / name).read_bytes() == (CHECKOUT / name).read_bytes()
        pages = [{page.name for page in root.glob("docs/*.md")} for root in (folder, CHECKOUT)]
        assert pages[0] == pages[1]
    return folder


def minillm(course, *arguments):
    return python(CHECKOUT, "-m", "minillm", *arguments, cwd=course)


def test_the_releases_tests_pass_on_the_finished_modules(learners_folder):
    """After an update they are today's tests, which other steps run."""
    arguments = ["chapters", "tests/parity", "--solution", "-q"]
    assert " passed" in python(CHECKOUT, "-m", "pytest", *arguments, cwd=learners_folder)


def test_an_untouched_exercise_is_not_taken_for_work(course):
    """Its docstrings differ from today's. `progress` would be slow if it tested every chapter."""
    chapter = read_course(course).chapter("04")
    stub = stub_files(chapter)["exercise.py"]
    assert has_stub_code(chapter.exercise, stub)
    assert not has_stub_code(chapter.exercise, stub.replace("raise NotImplementedError", "pass"))


def test_its_tests_name_a_mistake(course):
    screen = python(CHECKOUT, "-m", "pytest", "chapters/02", cwd=course, status=1)
    mistakes = catalogue(read_course(course).chapter("02"))
    (made,) = [mistake for mistake in mistakes if mistake.edits == {"weight.T": "weight"}]
    assert "4 of 5 tasks done" in screen and made.explanation in " ".join(screen.split())


def test_the_releases_mistakes_still_apply_to_the_finished_tasks(learners_folder):
    outcomes = set(python(CHECKOUT, "-c", APPLY_MISTAKES, cwd=learners_folder).splitlines())
    # run_batch now gets its caches from `new_cache`. Until its folder is updated, a learner who
    # makes this one mistake sees the failing test without the explanation.
    assert outcomes - {"one_cache_for_all"} == {"applies"}


def verdicts(package, folder):
    progress = json.loads(python(package, "-m", "minillm", "progress", "--json", cwd=folder))
    tasks = [(c["chapter"], task) for c in progress["chapters"] for task in c["tasks"]]
    states = {(number, task["task"], task["state"], task["mistake"]) for number, task in tasks}
    return [progress[name] for name in ("done", "total", "next")], states


@pytest.fixture(scope="module")
def on_the_release(release, learners_folder):
    story = python(release, "-m", "minillm", "demo", "01", cwd=learners_folder)
    return *verdicts(release, learners_folder), story


def test_progress_gives_the_verdicts_of_the_release(on_the_release, course):
    totals, states = verdicts(CHECKOUT, course)
    assert totals == on_the_release[0] and states >= on_the_release[1]


def test_a_hint_is_for_the_wrong_task(course):
    assert "linear" in minillm(course, "hint", "02")


def test_a_demo_runs_on_the_learners_code(on_the_release, course):
    end_of_story = on_the_release[2].split()[-8:]
    assert minillm(course, "demo", "01").split()[-8:] == end_of_story


def test_nothing_is_lost(learners_folder, course):
    """This runs last, after all the commands above."""
    for name in WORK:
        assert (course / name).read_bytes() == (learners_folder / name).read_bytes()
