"""The kernel tests again, for each instruction set, under sanitizers, and on emulated processors.

On x86-64 Debian or Ubuntu this needs gcc, gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and
qemu-user, and the ziglang package for its clang.
"""

import functools
import platform
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from minillm.backends.c import build, cpu
from minillm.backends.cache import CompactCache
from minillm.interfaces import Config
from minillm.kv_cache import chunk_mask
from tests.backends.test_c_backend import *  # noqa: F403
from tests.backends.test_c_backend import normal, random_matrix
from tests.backends.test_c_mixture import *  # noqa: F403
from tests.extended.backends.c.kernel_driver import DriverOps

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="another platform: x86-64 Linux",
)

# Where a name is listed twice, this keeps the flags for the plainer processor.
FLAGS_OF = {name: flags for name, _, flags in cpu.INSTRUCTION_SETS} | dict([cpu.SCALAR])
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
MEMORY_CHECKS = ["-O0", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover"]
GCC, ARM_GCC = ["gcc"], ["aarch64-linux-gnu-gcc", "-static"]
ARM_CLANG = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-linux-gnu"]
OLD_ARM = ("qemu-aarch64", "-cpu", "cortex-a53")
NEW_ARM = ("qemu-aarch64", "-cpu", "cortex-a76", "-L", "/usr/aarch64-linux-gnu")


class Variant(NamedTuple):
    instruction_set: str
    compiler: list[str]
    flags: list[str]  # these come after the backend's own
    emulator: tuple[str, ...] = ()


VARIANTS = {
    "avx2": Variant("AVX2", GCC, []),
    "avx2-asan-ubsan": Variant("AVX2", GCC, MEMORY_CHECKS),
    "avx2-vnni": Variant("AVX2", GCC, [cpu.VNNI_FLAG]),
    "scalar": Variant("scalar", GCC, []),
    "scalar-asan-ubsan": Variant("scalar", GCC, MEMORY_CHECKS),
    "scalar-tsan": Variant("scalar", GCC, ["-O0", "-fsanitize=thread"]),
    "scalar-nehalem": Variant("scalar", GCC, [], ("qemu-x86_64", "-cpu", "Nehalem")),
    "neon": Variant("NEON", ARM_GCC, [], OLD_ARM),
    "neon-dotprod": Variant("NEON+dotprod", ARM_GCC, [], NEW_ARM),
    "neon-dotprod-clang": Variant("NEON+dotprod", ARM_CLANG, ["-mcpu=cortex_a76", "-g0"], NEW_ARM),
}

# Compiling is nearly all of the time. These three cover each vector_*.h and each sanitizer.
USUAL = ("avx2-asan-ubsan", "scalar-tsan", "neon-dotprod")
BUILDS = [
    name if name in USUAL else pytest.param(name, marks=pytest.mark.slow) for name in VARIANTS
]


@pytest.fixture(scope="module", params=BUILDS)
def make_ops(request, tmp_path_factory):
    instruction_set, compiler, flags, emulator = VARIANTS[request.param]
    if cpu.VNNI_FLAG in flags and "AVX512VNNI" not in cpu.features():
        pytest.skip("another platform: a CPU with AVX-512 VNNI, which qemu cannot emulate")
    driver = tmp_path_factory.mktemp("driver") / "driver"
    sources = [Path(__file__).with_name("kernel_driver.c"), build.KERNELS_SOURCE]
    if compiler != ARM_CLANG:  # zig names processors in its own way
        flags = [*FLAGS_OF[instruction_set], *flags]
    flags = [*build.FLAGS, *WARNINGS, *flags]
    command = [*compiler, *flags, f"-I{build.SOURCE_FOLDER}", *sources, "-lm", "-o", driver]
    subprocess.run(command, check=True)

    pipe = subprocess.PIPE
    with subprocess.Popen([*emulator, driver], stdin=pipe, stdout=pipe) as process:
        assert DriverOps(process, 1).instruction_set == instruction_set
        yield functools.partial(DriverOps, process)
    assert process.returncode == 0  # leaks and data races are reported at the end


@pytest.mark.parametrize("kinds", [("f16", "f16"), ("q8_0", "q4_0")])
@pytest.mark.parametrize("tokens", [1, 3, 50])
def test_a_fused_layer_has_the_bits_of_its_two_ops(ops, rng, kinds, tokens):
    w = ops.prepare([random_matrix(rng, kind, 75, 64) for kind in kinds], normal(rng, 150))
    x, addend = normal(rng, tokens, 64), normal(rng, tokens, 150)
    y = ops.linear(x, w)
    np.testing.assert_array_equal(ops.fused_linear(x, w, "add", 150, addend), addend + y)
    np.testing.assert_array_equal(ops.fused_linear(x, w, "gelu", 150), ops.gelu(y))
    np.testing.assert_array_equal(ops.fused_linear(x, w, "swiglu", 75), ops.swiglu(y))


@pytest.mark.parametrize("kv_type", ["f32", "f16"])
@pytest.mark.parametrize(
    ("past", "tokens", "size", "window"),
    [(0, 1, 16, None), (63, 1, 10, None), (100, 28, 32, None), (510, 3, 6, 70)],
)
def test_attention_on_pages_has_the_bits_of_attention_on_rows(
    ops, rng, kv_type, past, tokens, size, window
):
    cache = CompactCache(Config("llama", 1, 1, 6, 2, size, 1, 4096, (window,)), kv_type)
    cache.append(0, normal(rng, past, 2 * size), normal(rng, past, 2 * size))
    cache.length = past
    cache.make_room(0, past + tokens)
    assert (cache.first_pages[0] > 0) == (window is not None)
    q, k, v = (normal(rng, tokens, heads * size) for heads in (6, 2, 2))
    mask = chunk_mask(past, tokens, window)
    paged = ops.paged_attention(q, k, v, mask, cache)
    np.testing.assert_array_equal(paged, ops.attention(q, *cache.append(0, k, v), size, mask))
