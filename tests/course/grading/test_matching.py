"""A catalogued mistake is named only if the learner's task behaves as it does."""

import pytest

from minillm.course import mistakes
from minillm.course.mistakes import Mistake
from tests.course.harness import ATTENTION, edited, verdict_on, with_body

SCALE = " / math.sqrt(q.shape[-1])"


def test_two_catalogued_mistakes_are_named_together(catalogue):
    catalogue += [
        Mistake("attention", "scale", {SCALE: ""}, "No scale."),
        Mistake("attention", "other", {"weights @ v": "-weights @ v"}, "Negative."),
        Mistake("attention", "keys", {"weights @ v": "weights @ k"}, "Keys mixed."),
    ]
    source = edited(ATTENTION, (SCALE, ""), ("weights @ v", "weights @ k"))
    verdict = verdict_on("03", "attention", source, "--repairs=0")
    assert (verdict.named_by, verdict.slip) == ("pair", "scale+keys")
    assert "1. No scale.\n2. Keys mixed." in verdict.message


def test_a_mistake_that_explains_only_most_cases_is_not_named(catalogue):
    catalogue.append(Mistake("causal_mask", "diagonal", {"<=": "<"}, "Untrue."))
    body = "return np.tri(tokens, k=-1 if tokens > 1 else 0, dtype=bool)"
    verdict = verdict_on("03", "causal_mask", with_body("03", "causal_mask", body), "--repairs=0")
    assert verdict.mistake is None


def test_a_mistake_that_no_longer_fits_is_passed_over(catalogue):
    stale = Mistake("attention", "stale", {"no such text": ""}, "Old.")
    catalogue += [stale, Mistake("attention", "scale", {SCALE: ""}, "No scale.")]
    assert verdict_on("03", "attention", edited(ATTENTION, (SCALE, ""))).mistake == "scale"
    with pytest.raises(LookupError, match="stale"):  # as in the test of every catalogued mistake
        mistakes.Mistake.files(stale, ATTENTION)
