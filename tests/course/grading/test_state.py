"""What a course folder remembers between runs."""

from minillm.course.catalog import read_course
from minillm.course.grading.results import Result, Verdict
from minillm.course.grading.state import parity_passed, remember_parity
from minillm.course.overview import overview


def test_a_parity_test_is_asked_for_until_it_has_passed_on_this_code(course_folder):
    course = read_course(course_folder)
    results = {
        unit.number: Result(
            [
                Verdict(t.name, "done" if unit.phase == 1 else "not started", "", 1)
                for t in unit.tasks
            ],
            [],
        )
        for unit in course.units
        if unit.tasks
    }

    def asks():
        return any("Prove it" in text for text, _ in overview(course, results))

    remember_parity(course, 1, [course.chapter("03")])
    assert asks()
    remember_parity(course, 1, course.chapters)
    assert not asks()
    course.chapter("03").exercise.write_text("# changed", "utf-8")
    assert not parity_passed(course, 1)
