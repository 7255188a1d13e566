"""Recognising how a wrong result relates to the expected one."""

import numpy as np
import pytest

from minillm.course.grading.cases import Case, Outcome, Run
from minillm.course.grading.compare import difference
from minillm.course.grading.patterns import find_pattern
from tests.course.harness import ATTENTION

TABLES = [np.random.default_rng(n).normal(size=(n, n + 1)) for n in (3, 4)]


def pattern_of(changes, tables=TABLES):
    runs = []
    for change, table in zip(changes, tables, strict=True):
        case, value = Case((), table, None, "", 1e-5, np.float64, False), change(table)
        runs.append(Run(case, Outcome(value, fault=difference(value, table, 1e-5))))
    found = find_pattern(ATTENTION.task("attention"), runs)
    return found and found.slip


@pytest.mark.parametrize(
    ("slip", "change"),
    [
        ("transposed", lambda t: t.T),
        ("shape", lambda t: t.ravel()),
        ("reversed", lambda t: t[::-1]),
        ("shifted", lambda t: np.roll(t, 1, axis=1)),
        ("reordered", lambda t: t.T.reshape(t.shape)),
        ("sign", lambda t: -t),
        ("factor", lambda t: t * 1.7),
        ("offset", lambda t: t + 0.3),
        ("row_factor", lambda t: t / t.sum(axis=1, keepdims=True)),
        ("rows_equal", lambda t: t[[-1] * len(t)]),
        ("carried_over", lambda t: t.cumsum(axis=0)),
        ("only_first_right", lambda t: np.vstack([t[:1], np.cos(t[1:])])),
        ("only_last_wrong", lambda t: np.vstack([t[:-1], np.cos(t[-1:])])),
        ("off_by_one", lambda t: t[:-1]),
        (None, np.cos),
    ],
)
def test_a_pattern_is_recognised(slip, change):
    assert pattern_of([change, change]) == slip


def test_an_inverted_mask():
    assert pattern_of([np.invert] * 2, [table > 0 for table in TABLES]) == "inverted"


def test_a_pattern_must_hold_in_every_failing_case():
    assert pattern_of([np.negative, np.cos]) is None
