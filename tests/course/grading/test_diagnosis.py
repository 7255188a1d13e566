"""Naming a slip that no catalogue lists, and never naming one that was not made."""

import pytest

from minillm.course.grading.repair.repairer import Repair, Repairer
from minillm.course.mistakes import Mistake
from tests.course.harness import verdict_on, with_body


@pytest.mark.parametrize(("slip", "winner"), [("expression", "catalogue"), ("function", "repair")])
def test_the_same_errors_outweigh_only_a_broad_repair(slip, winner, catalogue, monkeypatch):
    monkeypatch.setattr(Repairer, "find", lambda self, edits: Repair(slip, "A repair."))
    body = "return np.where(logits >= logits.max() + log(p), logits, -np.inf)"
    source = with_body("06", "keep_min_p", body) + "from math import log\n"
    edits = {"    return ": "    __import__('math').log(p)\n    return "}
    catalogue.append(Mistake("keep_min_p", "log_of_0", edits, "The log of 0."))
    assert verdict_on("06", "keep_min_p", source).named_by == winner


@pytest.mark.parametrize(
    ("task", "body", "slip", "told"),
    [
        ("attention", "return softmax(q @ k.swapaxes(1, 2)) @ v", "argument_ignored", "`mask`"),
        ("attention", "return q @ k", "matmul_shapes", "`q` has shape [1, 3, 4]"),
        ("merge_heads", "return x.reshape(x.sum, -1)", "uncalled_method", "round brackets"),
        ("merge_heads", "return nq.hstack(x)", "unknown_name", "Nothing is called `nq`"),
        ("merge_heads", "np.hstack(x)", "no_return", "`return` missing"),
        ("merge_heads", "return np.hstack(x) / len(x)", "factor", "divided by `x.shape[0]`"),
    ],
)
def test_with_no_repair_the_behaviour_is_described(catalogue, task, body, slip, told):
    verdict = verdict_on("03", task, with_body("03", task, body), "--repairs=0")
    assert verdict.slip == slip
    assert told in verdict.message


def test_a_none_in_some_cases_is_not_called_a_missing_return(catalogue):
    body = "known = [pair for pair in zip(parts, parts[1:]) if ranks.get(pair)]\n"
    body += "return min(known, key=ranks.get) if known[1:] else None"
    verdict = verdict_on("04", "best_pair", with_body("04", "best_pair", body), "--repairs=0")
    assert "is None, and should be" in verdict.message
    assert "`return`" not in verdict.message


def test_a_value_kept_from_the_previous_call(catalogue):
    body = (
        "ROWS.extend(np.hstack(x))\nreturn np.array([r for r in ROWS if len(r) == len(ROWS[-1])])"
    )
    source = with_body("03", "merge_heads", body) + "ROWS = [np.zeros(4)]\n"
    assert "`ROWS` keeps its contents" in verdict_on("03", "merge_heads", source).message


def test_a_mask_is_shown_as_a_grid(catalogue):
    source = with_body("03", "causal_mask", "return np.tri(tokens, k=1, dtype=bool)")
    message = verdict_on("03", "causal_mask", source, "--repairs=0").message
    assert [line.split() for line in message.splitlines()[-3:]] == [
        ["T", "T*", ".", "T", ".", "."],
        ["T", "T", "T*", "T", "T", "."],
        ["T", "T", "T", "T", "T", "T"],
    ]
