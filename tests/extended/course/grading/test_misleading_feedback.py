"""Wrong answers that invite a false message. They are graded with no catalogue."""

import pytest

from minillm.course.grading import matching
from tests.course.harness import verdict_on, with_body

# A task, a body for it, what its message must say, and what it must not say.
MISLEADING = {
    "an axis added in a loop's header": (
        ("experts", "renormalise"),
        "out = weights.copy()\nfor row in out:\n    for i in range(len(row)):\n"
        "        row[i] /= row.sum()\nreturn out",
        ("Each row must add up to 1", "lacks an axis"),
    ),
    "one slice": (
        ("experts", "top_k"),
        "best = np.argsort(-probabilities, kind='stable')[:, -k:]\n"
        "return Routing(best, np.take_along_axis(probabilities, best, -1))",
        ("from the wrong end", "Two small changes"),
    ),
    "equal rows of an array": (
        ("experts", "router_probabilities"),
        "return softmax(ops.linear(x, router).clip(-50, 50))",
        ("the same values in every row", "list shared"),
    ),
    "the remainder of infinity": (
        ("constrained-decoding", "apply_mask"),
        "return logits + (1 - mask.astype(np.float32)) * -np.inf",
        ("0 × inf", "wrong operator"),
    ),
    "the dtype of an argument": (
        ("constrained-decoding", "walk_all"),
        "at = np.full_like(padded[:, 0], state)\nfor i, column in enumerate(padded.T):\n"
        "    on = (at != DEAD) & (i < lengths)\n    at[on] = table[at[on], column[on]]\nreturn at",
        ("only a lead", "`padded` has"),
    ),
    "a scenario's keys": (
        ("paged-attention", "store"),
        "pages.memory[pages.table[0], :, 0] = 0",
        ("After your call, `pages.memory[2, 0]` is 0", "['"),
    ),
}


@pytest.mark.parametrize("name", MISLEADING)
def test_a_message_claims_only_what_is_true(name, monkeypatch):
    monkeypatch.setattr(matching, "catalogue", lambda chapter: [])
    (unit, task), body, (said, unsaid) = MISLEADING[name]
    message = verdict_on(unit, task, with_body(unit, task, body)).message
    assert said in message
    assert unsaid not in message
