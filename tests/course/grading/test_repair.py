"""The search for a small edit that makes a wrong task pass."""

import pytest

from minillm.course import watchdog
from minillm.course.exercises.stubs import solution_files, solution_lines
from minillm.course.mistakes import Mistake
from tests.course.harness import COURSE, grade_files, verdict_on, with_body

# The line that ends in "# !" is the one at fault.
REPAIRS = {
    "boundary": (
        "03",
        "causal_mask",
        "return np.array([[s < t for s in range(tokens)] for t in range(tokens)])  # !",
    ),
    "keepdims": (
        "02",
        "softmax",
        "e = np.exp(x - x.max(-1, keepdims=True))\nreturn e / e.sum(axis=-1)  # !",
    ),
    "variable": (
        "03",
        "multi_head_attention",
        "a, b = split_heads(q, heads), split_heads(k, heads)\n"
        "c = split_heads(k, heads)  # !\n"
        "return merge_heads(attention(a, b, c, mask))",
    ),
    "outside_loop": (
        "01",
        "offset",
        "total = 0\nfor i, s in zip(index, strides):\n    total += i * s\n    return total  # !",
    ),
    "whole_for_part": (
        "05",
        "generate_greedy",
        "ids = list(prompt)\n"
        "for _ in range(count):\n"
        "    hidden = model.hidden(model.embed(ids), NoMemory(model, len(ids)))\n"
        "    ids.append(int(model.logits(hidden).argmax()))  # !\n"
        "return ids[len(prompt):]",
    ),
    "missing_step": (
        "05",
        "feed_forward",
        "wide = ops.linear(x, w.up)  # !\nreturn ops.linear(wide, w.down)",
    ),
    "start": (
        "04",
        "best_pair",
        "best, lowest = None, len(ranks)  # !\n"
        "for pair in zip(parts, parts[1:]):\n"
        "    if pair in ranks and ranks[pair] < lowest:\n"
        "        best, lowest = pair, ranks[pair]\n"
        "return best",
    ),
    "operator": (  # it never ends, and nor do many of its edits
        "01",
        "offset",
        "total = n = 0\n"
        "while n < len(index):\n"
        "    total += index[n] * strides[n]\n"
        "    n *= 1  # !\n"
        "return total",
    ),
}


@pytest.mark.parametrize("slip", REPAIRS)
def test_a_repair_points_at_the_line_and_does_not_give_the_fix(slip, catalogue, monkeypatch):
    monkeypatch.setattr(watchdog, "CPU_SECONDS", 0.5 if slip == "operator" else 3)
    number, task, body = REPAIRS[slip]
    source = with_body(number, task, body)
    (line,) = (n for n, text in enumerate(source.splitlines(), 1) if text.endswith("# !"))
    verdict = verdict_on(number, task, source)
    assert (verdict.named_by, verdict.slip, verdict.mistake) == ("repair", slip, None)
    assert f"exercise.py:{line}:\n" in verdict.message
    assert "s <= t" not in verdict.message


def test_two_edits_are_found(catalogue):
    body = "total = 1\nfor i, s in zip(index, strides):\n    total -= i * s\nreturn total"
    verdict = verdict_on("01", "offset", with_body("01", "offset", body))
    assert (verdict.named_by, set(verdict.slip.split("+"))) == (
        "repair",
        {"operator", "off_by_one"},
    )


def test_code_that_touches_files_is_not_edited(catalogue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = "open('log', 'w').close()\nreturn np.tri(tokens, k=1, dtype=bool)"
    verdict = verdict_on("03", "causal_mask", with_body("03", "causal_mask", body))
    assert verdict.named_by == "pattern"
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


def test_a_repair_in_c(catalogue, c_backend):
    chapter = COURSE.chapter("16")
    before, text, after = solution_lines(chapter, chapter.task("matvec_scalar"))
    body = (
        "    for (size_t r = 0; r < rows; r++) {\n"
        "        y[r] = 0;\n"
        "        for (size_t c = 0; c < columns; c++) y[r] += w[r * rows + c] * x[c];\n"
        "    }\n}\n"
    )
    source = before + text[: text.index("{") + 1] + "\n" + body + after
    files = solution_files(chapter) | {"exercise.c": source}
    (verdict,) = grade_files(chapter, files, "-k", "matvec_scalar")[0].verdicts
    assert "`rows` is the wrong variable" in verdict.message
    code, underline = verdict.message.splitlines()[3:5]
    assert underline.index("^^^^") == code.index("rows + c")


def test_an_edit_that_needs_another_cpu_does_not_end_the_search_in_c(catalogue, c_backend):
    chapter = COURSE.chapter("16")  # one edit turns AVX2's cvtepi32_ps into an AVX-512 intrinsic
    files = Mistake("dot_q8_0", "added", {") * scales[b]": ") + scales[b]"}, "").files(chapter)
    (verdict,) = grade_files(chapter, files, "-k", "dot_q8_0")[0].verdicts
    assert "`+` is the wrong operator" in verdict.message
