"""Probing names what a wrong kernel of the elective fast-matmul computes."""

import functools

import pytest

from minillm.course.c import compiling
from minillm.course.c.source import definition, with_body
from minillm.course.c.versions import compile_versions
from minillm.course.grading.probing.prober import probe
from tests.extended.course.test_kernels_chapter16 import TARGETS, pytestmark  # noqa: F401
from tests.extended.electives.test_kernels_fast_matmul import NAMES, RIGHT_BUT_SLOW, C, verdicts_on

# By task: some text of the finished task, what replaces it, and a part of the message.
SLIPS = {
    "repack_q8_0": [
        ("4 * k, 4", "k, 4", "reads codes moves by 1 from one word to the next"),
        ("4 * k, 4", "4 * k, 8", "It copies 8 bytes at a time"),
        ("4 * k, 4", "4 * k, 1", "nothing is written to bytes 1 to 3 of each word"),
        ("r * blocks + b", "r + b", "moves by 1 from one row to the next"),
        ("panel[b].scales", "panel->scales", "Every block is written to the place of block 0"),
        ("= block->scale", "= (uint8_t)block->scale", "A scale is the 16 bits of a float16"),
        ("panel[b].scales[r] = block->scale;", "", "The scales of the panel are never written"),
        ("b < blocks", "b <= blocks", "The loop over the blocks goes too far"),
    ],
    "repack_q4_0": [
        ("k < 4", "k < 8", "It copies 8 words of each row"),
        ("[k][r]", "[r][k]", "The word and the row are swapped"),
    ],
    "dot_block": [
        ("k < 8", "k < 4", "columns 16 to 31 of a block are never used"),
        ("const int8_t *x =", "dots = (Ints){0}; const int8_t *x =", "Only the last word counts"),
        ("_mm256_add_epi32(dots, ", "dots + (", "in rows 1, 3 and so on are slightly wrong"),
        ("_mm256_add_epi32", "_mm256_add_epi16", "off by a multiple of 65,536"),
        ("set1_epi16", "set1_epi32", "count 1, 1, 0 and 0 times"),
        ("(xs, ws)", "(ws, xs)", "Doubling the codes of x does not change the results"),
        ("_mm256_abs_epi8(ws), _mm256_sign_epi8(xs, ws)", "ws, xs", "read as unsigned"),
        ("codes + 4 * k", "codes + 4 * (7 - k)", "column 0 is multiplied by code 28"),
    ],
    "matvec_q8_0": [
        ("sums[p] = add_scaled", "add_scaled", "The weights never reach the results"),
        ("sums[p] = add", "sums[p] += add", "counted 4, 2 and 1 times"),
        ("add_scaled(sums[p],", "add_scaled((Lanes){0},", "Each block replaces the sum"),
        ("Lanes sums", "static Lanes sums", "does not start at zero"),
        ("scales[b])", "scales[0])", "`scales` does not move from one block to the next"),
        ("p * stride", "p * stride * sizeof *w", "use no sizeof"),
        ("y + p * PANEL", "y + p * STREAMS", "is in y[4], and should be in y[8]"),
    ],
    "tile_q8_0": [
        ("32 * (t * blocks + b)", "32 * t * blocks + b", "moves by 1 from one block to the next"),
        ("w[b].scales", "w->scales", "uses the scales of w[0]. It should use the scales of w[0 to"),
        ("epi32(dots[t],", "epi32(dots[0],", "token 1 have products of tokens 0 and 1"),
    ],
    "tile_q4_0": [
        ("8 * code_sums[", "-8 * code_sums[", "The correction is added"),
        ("code_sums[t * blocks + b]", "code_sums[b]", "`code_sums` does not move from one token"),
        ("set1_epi32(excess)", "set1_epi16(excess)", "need lanes of 32 bits"),
        ("t < tokens; t++) {", "t < TILE; t++) {", "where token 2 would begin"),
        ("_mm256_and_si256(bytes, mask)", "bytes", "The high nibble is still in the byte"),
    ],
}


@pytest.fixture(autouse=True)
def on_avx2(monkeypatch):
    monkeypatch.setattr(compiling, "target", lambda: TARGETS["avx2"])


@functools.cache
def versions(task):
    """The task with each of its slips, and then its right versions, from one compilation."""
    finished = definition(C, task)
    bodies = [finished.body.replace(old, new) for old, new, _ in SLIPS[task]]
    bodies += filter(None, [finished.body, RIGHT_BUT_SLOW.get(task)])
    compiled = compile_versions(C, C, task, {n: finished.head + b for n, b in enumerate(bodies)})
    return [compiled[n] for n in range(len(bodies))]


@pytest.mark.parametrize(
    ("task", "number"), [(task, n) for task, slips in SLIPS.items() for n in range(len(slips))]
)
def test_a_slip_is_described(task, number):
    assert SLIPS[task][number][2] in probe(versions(task)[number]).sentence


@pytest.mark.parametrize("task", NAMES)
def test_nothing_is_found_in_a_right_kernel(task):
    right = versions(task)[len(SLIPS[task]) :]
    assert right
    assert [probe(function) for function in right] == [None] * len(right)


def test_the_verdict_has_the_finding_and_the_line():
    body = definition(C, "matvec_q8_0").body.replace("scales[b])", "scales[p])")
    text = with_body(C, "matvec_q8_0", body)
    (verdict,) = verdicts_on("avx2", text, "-k", "matvec_q8_0", "--repairs=1").values()
    assert (verdict.named_by, verdict.slip) == ("probe", "scales_index")
    assert "`scales` moves by 1 from one panel to the next" in verdict.message
    assert "block->scales, scales[p]);" in verdict.message
