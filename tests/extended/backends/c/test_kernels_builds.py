"""Whole builds of the C backend: on an old CPU, by two processes at once, and for other systems.

This needs qemu-user, and the ziglang package.
"""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from minillm.backends.c import COps, build, cpu
from minillm.course.c.compiling import PROBE
from tests.backends.test_c_backend import normal, random_matrix

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="another platform: x86-64 Linux",
)

MULTIPLY = """
import numpy as np
from minillm.backends import create_backend
from minillm.interfaces import Matrix
ops = create_backend("c", threads=2)
w = ops.prepare([Matrix.from_floats(np.ones((999, 99), np.float32))])
print(ops.name, ops.linear(np.ones((2, 99), np.float32), w).mean())
"""


def start(cache, *emulator):
    return subprocess.Popen(
        [*emulator, sys.executable, "-c", MULTIPLY],
        env=os.environ | {"MINILLM_CACHE": str(cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


@pytest.mark.slow
def test_one_cache_serves_two_processes_at_once_and_then_an_older_cpu(tmp_path):
    for process in [start(tmp_path), start(tmp_path)]:
        output, errors = process.communicate()
        assert output == "c (AVX2, 2 threads) 99.0\n", errors
        assert errors.count("\n") <= 1
    assert {path.suffix for path in tmp_path.iterdir()} == {".so", ".py"}
    assert start(tmp_path).communicate() == ("c (AVX2, 2 threads) 99.0\n", "")

    output, errors = start(tmp_path, "qemu-x86_64", "-cpu", "Nehalem").communicate()
    assert output == "c (scalar, 2 threads) 99.0\n", errors
    assert "Compiling" in errors


@pytest.mark.skipif("AVX512VNNI" not in cpu.features(), reason="another platform: a CPU with VNNI")
def test_vnni_gives_the_same_bits_as_plain_avx2(monkeypatch):
    with_vnni = COps(2)
    monkeypatch.setattr(cpu, "features", lambda: frozenset(cpu.AVX2_FEATURES))
    plain = COps(2)
    assert plain.kernels is not with_vnni.kernels

    rng = np.random.default_rng(0)
    matrix = random_matrix(rng, "q8_0", 75, 256)
    for x in (normal(rng, 1, 256), normal(rng, 9, 256), np.ones((2, 256), np.float32)):
        results = [ops.linear(x, ops.prepare([matrix])) for ops in (with_vnni, plain)]
        np.testing.assert_array_equal(*results)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "processor", "instruction_set"),
    [
        ("aarch64-macos", "apple_m1", "NEON+dotprod"),
        ("x86_64-macos", "haswell", "AVX2"),
        ("x86_64-macos", "haswell", "scalar"),
    ],
)
def test_clang_compiles_for_macos_without_a_warning(tmp_path, target, processor, instruction_set):
    library = tmp_path / "kernels.dylib"
    command = [sys.executable, "-m", "ziglang", "cc", "-target", target, f"-mcpu={processor}"]
    command += [*build.FLAGS, "-Wall", "-Wextra", "-Werror", "-shared", "-g0"]
    command += cpu.SCALAR[1] if instruction_set == "scalar" else []
    subprocess.run([*command, build.KERNELS_SOURCE, "-o", library], check=True)
    assert instruction_set.encode() + b"\0" in library.read_bytes()


def test_clang_compiles_for_windows_without_a_warning(tmp_path):
    """windows.h defines many short names, such as `near`. `.ci/run windows` runs the result."""
    command = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu", "-g0"]
    command += [*build.FLAGS, "-O0", "-mcpu=haswell", "-Wall", "-Wextra", "-Werror", "-c"]
    command += [cpu.VNNI_FLAG]  # the builds for macOS are without it
    for source in (build.KERNELS_SOURCE, build.SOURCE_FOLDER / "windows_runtime.c", PROBE):
        output = tmp_path / f"{source.stem}.obj"
        subprocess.run([*command, f"-I{build.SOURCE_FOLDER}", source, "-o", output], check=True)
        assert output.read_bytes()[:2] == b"\x64\x86"  # how an x86-64 object for Windows begins
