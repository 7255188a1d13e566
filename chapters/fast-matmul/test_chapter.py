"""The tests of the elective fast-matmul. Within each task the smallest case comes first.

As in chapter 16, a task runs in a process of its own, with memory that may not be touched on both
sides of each array, and again with the arrays at unaligned addresses. No test measures time.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pytest

from minillm.course.c import compiling
from minillm.course.c.function import Trespass
from minillm.course.watchdog import TookTooLong, Unsafe

RUBBISH = 77  # what an output holds before the call
STREAMS, TILE = 4, 4
LONGEST = 1030  # blocks: more than a row of any model has

NOT_SIMD = (
    "No SIMD multiplication of codes ran. What the compiler may vectorise by itself does not "
    "count: use the intrinsics from the lesson."
)
NOT_SIDE_BY_SIDE = (
    "The results are right, but it finishes one panel before it starts the next, so memory sees "
    "only one stream at a time. Put the loop over the panels inside the loop over the blocks, "
    "with an accumulator for each panel."
)
NOT_TILED = (
    "The results are right, but it finishes one token before it starts the next, so it goes "
    "through the panel once for each token. Put the loop over the tokens inside the loop over the "
    "blocks, with an accumulator for each token."
)


def panel_rows():
    return 8 if compiling.target().name == "AVX2" else 4


def in_rows(scales, data):
    """scales [rows, blocks] and bytes [rows, blocks, 32 or 16], as a file stores them."""
    w = np.empty(scales.shape, [("scale", np.float16), ("bytes", data.dtype, data.shape[-1])])
    w["scale"], w["bytes"] = scales, data
    return w


def empty_panel(data):
    rows, blocks, size = data.shape
    layout = [("scales", np.float16, rows), ("bytes", data.dtype, (size // 4, rows, 4))]
    return np.zeros(blocks, layout)


def in_panel(scales, data):
    """The same, for the rows of one panel, with word k of row r at [k][r]."""
    panel = empty_panel(data)
    for r in range(len(data)):
        panel["scales"][:, r] = scales[r]
        panel["bytes"][:, :, r] = data[r].reshape(len(panel), -1, 4)
    return panel


# ---- Repacking ----


def repack(kernel, scales, data):
    panel = empty_panel(data)
    panel["scales"], panel["bytes"] = RUBBISH, RUBBISH
    kernel(in_rows(scales, data), panel, len(panel))
    return as_fields(panel)


def as_fields(panel):
    """The scales are shown as their bits, which is what C holds."""
    name = "codes" if panel["bytes"].dtype == np.int8 else "nibbles"
    return {"scales": panel["scales"].copy().view(np.uint16), name: panel["bytes"].copy()}


class RepackTests:
    def check(self, task, scales, data, about):
        scales, data = np.float16(scales), data.astype(self.dtype)
        about += ". Byte i of word k of row r's block b belongs at [b][k][r][i]"
        about += f". The panel holds {RUBBISH} before the call"
        task.check(scales, data, via=repack, expect=as_fields(in_panel(scales, data)), about=about)

    def test_one_block_in_each_row(self, task):
        rows = np.arange(panel_rows())[:, None]
        data = 10 * rows[..., None] + np.arange(self.size) // 4
        self.check(task, rows + 1, data, "one block a row, in which word k of row r holds 10 r + k")

    @pytest.mark.parametrize("blocks", [2, 3, 18, LONGEST])
    def test_several_blocks(self, task, blocks):
        rng, shape = np.random.default_rng(blocks), (panel_rows(), blocks)
        data = rng.integers(0, 256, (*shape, self.size))
        self.check(task, rng.normal(size=shape), data, f"{blocks} random blocks a row")


@pytest.mark.task("repack_q8_0")
class TestRepackQ8(RepackTests):
    dtype, size = np.int8, 32


# ---- One block ----


def dot_block(kernel, w_codes, codes):
    return kernel(in_panel(np.ones((len(w_codes), 1)), w_codes[:, None]), codes)


def check_block(task, w_codes, codes, about):
    w_codes, codes = np.int8(np.broadcast_to(w_codes, (panel_rows(), 32))), np.int8(codes)
    task.check(w_codes, codes, via=dot_block, expect=np.int32(w_codes) @ codes, about=about)


def random_block(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(-127, 128, (panel_rows(), 32)), rng.integers(-127, 128, 32)


@pytest.mark.task("dot_block")
class TestDotBlock:
    def test_the_case_from_the_lesson(self, task):
        w = np.zeros((panel_rows(), 32))
        w[:2, :8] = [3, -2, 5, 1, -4, 2, 0, 7], [1, 1, 0, -1, 2, 0, 1, 3]
        x = [4, 6, -1, 2, 3, 3, 9, 1] + [0] * 24
        check_block(task, w, x, "the two rows from the lesson, and zeros")

    def test_every_place_in_a_block(self, task):
        w = np.arange(panel_rows())[:, None] + np.arange(1, 33)
        check_block(task, w, np.arange(33, 65), "codes that count up")

    @pytest.mark.parametrize("seed", [1, 2])
    def test_random_codes(self, task, seed):
        check_block(task, *random_block(seed), "random codes")

    @pytest.mark.parametrize(("w", "x"), [(127, 127), (127, -127), (-128, 127), (-128, -127)])
    def test_the_largest_codes(self, task, w, x):
        check_block(task, w, [x] * 32, f"every code of w is {w}, and of x {x}")

    def test_it_is_simd(self, task):
        w_codes, codes = map(np.int8, random_block(3))
        panel = in_panel(np.ones((len(w_codes), 1)), w_codes[:, None])
        if not task.function.multiplies_with_simd(panel, codes, integers=True):
            task.fail(NOT_SIMD)


# ---- Whole rows ----


class Operands(NamedTuple):
    w_scales: np.ndarray  # [rows, blocks]
    w_codes: np.ndarray  # [rows, blocks, 32]
    scales: np.ndarray  # [tokens, blocks]
    codes: np.ndarray  # [tokens, blocks, 32]

    def product(self):
        """[tokens, rows], from the dequantized numbers."""
        w = self.w_scales.astype(np.float64)[..., None] * self.w_codes
        x = self.scales.astype(np.float64)[..., None] * self.codes
        return np.einsum("tbc,rbc->tr", x, w)


def operands(rows, tokens, blocks, largest=127):
    rng = np.random.default_rng([rows, tokens, blocks])
    signs = rng.choice([-1, 1], (rows, blocks))
    return Operands(
        np.float16(signs * rng.uniform(0.002, 0.008, (rows, blocks)) * 127 / largest),
        np.int8(rng.integers(-largest - 1, largest + 1, (rows, blocks, 32))),
        np.float32(rng.uniform(0.002, 0.008, (tokens, blocks))),
        np.int8(rng.integers(-127, 128, (tokens, blocks, 32))),
    )


def counting(rows, tokens, row_codes):
    """One block with scales of 1. Token t's codes are all t + 1."""
    codes = np.broadcast_to(np.arange(1, tokens + 1)[:, None, None], (tokens, 1, 32))
    w_codes = np.broadcast_to(np.reshape(row_codes, (-1, 1, 1)), (rows, 1, 32))
    ones = np.ones((rows, 1), np.float16), np.ones((tokens, 1), np.float32)
    return Operands(ones[0], np.int8(w_codes), ones[1], np.int8(codes))


def extreme(w, x):
    case = counting(panel_rows(), TILE, w)
    return case._replace(codes=np.full_like(case.codes, x))


def outputs(count):
    return np.full((count, panel_rows()), RUBBISH, np.float32)


def check_product(task, via, case, about, *more, inputs=None):
    """`inputs` are what `via` is given and the learner is shown, if that is not the case itself."""
    expect = case.product().reshape(-1, panel_rows())
    about += f", and y holds {RUBBISH} before the call"
    task.check(*(inputs or case), *more, via=via, expect=expect, about=about, tolerance=2e-4)


def overruns_only_the_first(call, name, size):
    """`call` gives the task only the start of the first `size` elements of the array `name`.

    Does it run off the end within those elements, before it has turned to any later part?
    """
    with suppress(Unsafe, TookTooLong):  # the other tests explain those
        try:
            call()
        except Trespass as crash:
            return crash.name == name and 0 <= crash.index < size
    return False


def matvec(kernel, w_scales, w_codes, scales, codes, stride):
    blocks = scales.size
    parts = zip(np.split(w_scales, STREAMS), np.split(w_codes, STREAMS), strict=True)
    panels = [in_panel(*part) for part in parts]
    w = np.zeros((STREAMS - 1) * stride + blocks, panels[0].dtype)
    for p, panel in enumerate(panels):
        w[p * stride : p * stride + blocks] = panel
    y = outputs(STREAMS)
    kernel(w, stride, scales, codes, y, blocks)
    return y


@pytest.mark.task("matvec_q8_0")
class TestMatvec:
    def test_one_block_in_each_panel(self, task):
        rows = STREAMS * panel_rows()
        case = counting(rows, 1, np.arange(1, rows + 1))
        check_product(task, matvec, case, "one block: row r's codes are r + 1, and x's are 1", 1)

    @pytest.mark.parametrize(("blocks", "stride"), [(2, 2), (3, 6), (18, 54), (LONGEST, LONGEST)])
    def test_several_blocks(self, task, blocks, stride):
        case = operands(STREAMS * panel_rows(), 1, blocks)
        check_product(task, matvec, case, f"blocks = {blocks}, stride = {stride}", stride)

    def test_it_reads_the_panels_side_by_side(self, task):
        case, blocks = operands(panel_rows(), 1, 64), 64
        half = in_panel(case.w_scales, case.w_codes)[: blocks // 2]
        arguments = half, blocks, case.scales, case.codes, outputs(STREAMS), blocks
        if overruns_only_the_first(lambda: task.function(*arguments), "w", blocks):
            task.fail(NOT_SIDE_BY_SIDE)

    def test_it_is_simd(self, task):
        case = operands(panel_rows(), 1, 18)
        w = np.tile(in_panel(case.w_scales, case.w_codes), STREAMS)
        arguments = w, 18, case.scales, case.codes, outputs(STREAMS), 18
        if not task.function.multiplies_with_simd(*arguments, integers=True):
            task.fail(f"{NOT_SIMD} Or call dot_block.")


class TileTests:
    """`arguments(case, codes, y)` is what the kernel is called with."""

    def check(self, task, case, about):
        def tile(kernel, w_scales, w_codes, scales, codes):
            y = outputs(len(scales))
            kernel(*self.arguments(Operands(w_scales, w_codes, scales, codes), codes, y))
            return y

        check_product(task, tile, case, about)

    def test_one_block(self, task):
        case = counting(panel_rows(), TILE, np.arange(panel_rows()) - 3)
        self.check(task, case, "one block: row r's codes are r - 3, and token t's are t + 1")

    @pytest.mark.parametrize("blocks", [1, 2, 19, LONGEST])
    def test_several_blocks(self, task, blocks):
        case = operands(panel_rows(), TILE, blocks, self.largest)
        self.check(task, case, f"random codes, blocks = {blocks}")

    @pytest.mark.parametrize("x", [127, -127])
    def test_the_largest_codes(self, task, x):
        for w in (self.largest, -self.largest - 1):
            self.check(task, extreme(w, x), f"every code of w is {w}, and of x {x}")

    def test_it_is_simd(self, task):
        case = operands(panel_rows(), TILE, 18, self.largest)
        arguments = self.arguments(case, case.codes, outputs(TILE))
        if not task.function.multiplies_with_simd(*arguments, integers=True):
            task.fail(NOT_SIMD)

    def test_it_goes_through_the_panel_once(self, task):
        case = operands(panel_rows(), TILE, 64, self.largest)
        arguments = self.arguments(case, case.codes[0, :32], outputs(TILE))
        if overruns_only_the_first(lambda: task.function(*arguments), "codes", case.codes[0].size):
            task.fail(NOT_TILED)


@pytest.mark.task("tile_q8_0")
class TestTileQ8(TileTests):
    largest = 127

    def arguments(self, case, codes, y):
        w = in_panel(case.w_scales, case.w_codes)
        return w, case.scales, codes, y, len(w)


@pytest.mark.task("repack_q4_0")
class TestRepackQ4(RepackTests):
    dtype, size = np.uint8, 16


def packed(w_codes):
    """Codes from -8 to 7 as the bytes of Q4_0, with two nibbles in each."""
    nibbles = np.uint8(w_codes + 8)
    return nibbles[..., :16] + 16 * nibbles[..., 16:]


@pytest.mark.task("tile_q4_0")
class TestTileQ4(TileTests):
    largest = 7

    def check(self, task, case, about):
        def tile(kernel, w_scales, w_nibbles, scales, codes, code_sums):
            w, y = in_panel(w_scales, w_nibbles), outputs(len(scales))
            kernel(w, scales, codes, code_sums, y, len(y), len(w))
            return y

        inputs = case.w_scales, packed(case.w_codes), case.scales, case.codes, case.codes.sum(-1)
        check_product(task, tile, case, about, inputs=inputs)

    def arguments(self, case, codes, y):
        w = in_panel(case.w_scales, packed(case.w_codes))
        return w, case.scales, codes, case.codes.sum(axis=-1), y, len(y), len(w)

    @pytest.mark.parametrize("tokens", [1, 2, 3])
    def test_fewer_tokens(self, task, tokens):
        case = operands(panel_rows(), tokens, 5, self.largest)
        self.check(task, case, f"tokens = {tokens}, blocks = 5")
