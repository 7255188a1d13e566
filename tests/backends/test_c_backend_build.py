"""Building C code: the cache, the compiler's complaints, and machines that cannot build."""

import ctypes
import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from minillm import optional
from minillm.backends import create_backend
from minillm.backends.c import build, cpu, toolchain
from minillm.backends.c.systems import linux, macos, system
from minillm.errors import MinillmError

DECLARATION = "int answer(void);"


@pytest.fixture
def source(c_backend, tmp_path, monkeypatch):
    monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(build.cache_folder() / "zig"))  # slow to fill
    monkeypatch.setenv("MINILLM_CACHE", str(tmp_path / "a cache [é]"))
    monkeypatch.setattr(build, "_loaded", {})
    path = tmp_path / "answer.c"
    path.write_text('#include "number.h"\nint answer(void) { return N; }\n', encoding="utf-8")
    path.with_name("number.h").write_text("#define N 42\n", encoding="utf-8")
    return path


@pytest.fixture
def answer(source, capsys, caplog):
    """Builds the source as a new process would. -> (its answer, whether it was compiled)"""

    def build_and_call():
        build._loaded.clear()
        caplog.clear()
        module = build.build("answer", [source], DECLARATION, notice="Compiling")
        assert capsys.readouterr().out == ""
        return module.lib.answer(), caplog.messages == ["Compiling"]

    return build_and_call


def test_a_build_is_kept_until_its_code_or_the_cpu_changes(source, answer, monkeypatch):
    assert answer() == (42, True)
    assert answer() == (42, False)
    source.with_name("number.h").write_text("#define N 43\n", encoding="utf-8")
    assert answer() == (43, True)
    monkeypatch.setattr(cpu, "features", lambda: frozenset({"another CPU's"}))
    assert answer() == (43, True)


@pytest.mark.parametrize("suffix", [system.LIBRARY_SUFFIX, ".py"])
def test_a_damaged_build_is_never_loaded(answer, suffix):
    answer()
    (path,) = build.cache_folder().glob(f"*{suffix}")
    content = path.read_bytes()
    path.rename(path.with_name("in use"))  # this process has it mapped, and must not see it change
    path.write_bytes(content[: len(content) // 2])
    assert answer() == (42, True)
    assert answer() == (42, False)


def test_a_build_that_is_in_use_can_be_built_again(answer, monkeypatch):
    """As when two processes build at once. Windows does not let a loaded library be replaced."""
    answer()
    monkeypatch.setattr(build, "_load_cached", lambda _: None)
    assert answer() == (42, True)


def test_a_function_that_is_declared_and_not_defined_is_named(source):
    with pytest.raises(toolchain.BuildError, match=r"does not load.*question"):
        build.build("answer", [source], DECLARATION + "int question(void);")


def test_a_library_calls_its_own_functions_and_the_c_librarys(source):
    source.write_text(
        """
        #include <math.h>
        #include <stdio.h>
        __attribute__((noinline)) int getpid(void) { return -7; }
        void describe(char *text, float x, int n) {
            char large[100000];
            snprintf(large, sizeof large, "%zu %.1f %d", (size_t)n, ldexpf(x, n), getpid());
            sprintf(text, "%s!", large);
        }
        """,
        encoding="utf-8",
    )
    module = build.build("describe", [source], "void describe(char *, float, int);")
    text = module.ffi.new("char[]", 30)
    module.lib.describe(text, 1.5, 3)
    assert module.ffi.string(text) == b"3 12.0 -7!"


def test_a_compile_error_keeps_what_the_compiler_said(source, answer):
    source.write_text("int answer(void) {\n    return missing;\n}\n", encoding="utf-8")
    with pytest.raises(build.CompileError, match=r"answer\.c:2") as caught:
        answer()
    assert "return missing;" in caught.value.output
    assert "\n" not in str(caught.value)
    assert list(build.cache_folder().iterdir()) == []


def test_a_cache_that_cannot_be_written_is_named(source, answer, monkeypatch):
    monkeypatch.setenv("MINILLM_CACHE", str(source / "below a file"))
    with pytest.raises(MinillmError, match=r"below a file.*Set MINILLM_CACHE"):
        answer()


def test_other_code_can_use_the_pool(source):
    source.write_text(
        """
        #include "pool.h"
        static void visit(void *visits, size_t first, size_t end, int thread) {
            for (size_t i = first; i < end; i++) ((int *)visits)[i] += thread < 5;
        }
        void visit_all(int *visits, size_t count) { pool_run(5, count, 3, visit, visits); }
        """,
        encoding="utf-8",
    )
    module = build.build("visit", [source, build.POOL_SOURCE], "void visit_all(int *, size_t);")
    for count in (0, 1, 4, 16, 10_001):
        visits = module.ffi.new("int[]", count + 1)
        module.lib.visit_all(visits, count)
        assert list(visits) == [1] * count + [0]


def test_loading_the_cached_kernels_needs_no_build_tools(c_backend):
    script = """
import sys
from minillm.backends import create_backend
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and sys.exit("ran a program"))
create_backend("c")
assert not {"setuptools", "pycparser", "cffi"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    """Call it to take the compilers away. It returns the one folder that is left on the PATH."""

    def strip():
        folder = tmp_path / "bin"
        folder.mkdir()
        monkeypatch.setenv("PATH", str(folder))
        monkeypatch.setenv("MINILLM_INSTALL", "0")
        monkeypatch.delenv("CC", raising=False)
        monkeypatch.setattr(optional, "installed", lambda _: False)
        return folder

    return strip


def test_a_cached_build_needs_no_compiler(answer, bare_machine, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    answer()
    bare_machine()
    assert answer() == (42, False)


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ("", r"needs a C compiler.*install.*extra \[compiler\]"),
        ("no-such-cc", "CC='no-such-cc' names none"),
        ('"cc', "names none"),
        (f'"{sys.executable}" -c exit(1)', "does not work.*exit status 1"),
    ],
    ids=["no compiler", "a wrong CC", "an open quote", "a CC that fails"],
)
def test_auto_falls_back_and_c_refuses(source, bare_machine, monkeypatch, caplog, chosen, words):
    bare_machine()
    monkeypatch.setenv("CC", chosen)
    with pytest.raises(MinillmError, match=words) as caught:
        create_backend("c")
    assert create_backend("auto").name == "numpy"
    (line,) = caplog.messages
    assert str(caught.value) in line


@pytest.mark.skipif(os.name == "nt", reason="another platform: one with compilers of its own")
def test_a_stub_is_not_taken_for_a_compiler(c_backend, bare_machine, monkeypatch):
    stub = bare_machine() / "cc"
    stub.write_text("#!/bin/sh\necho 'No developer tools were found' >&2\nexit 1\n", "utf-8")
    stub.chmod(0o755)
    with pytest.raises(MinillmError, match="none that works"):
        toolchain.require_toolchain()
    monkeypatch.setattr(toolchain, "zig", lambda: "zig")
    assert toolchain.require_toolchain() == "zig"


def test_linux_is_told_its_own_install_command(monkeypatch):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID_LIKE": "ubuntu debian"})
    monkeypatch.setattr(toolchain, "system", linux)
    assert "`sudo apt install build-essential`" in toolchain.install_advice()


@pytest.mark.parametrize(("status", "found"), [(0, ["/usr/bin/cc"]), (2, [])])
def test_a_macs_stub_is_not_even_run(monkeypatch, status, found):
    paths = {"cc": "/usr/bin/cc", "gcc": "/opt/homebrew/bin/gcc"}
    monkeypatch.setattr(macos.shutil, "which", paths.get)
    monkeypatch.setattr(subprocess, "run", lambda c, **_: subprocess.CompletedProcess(c, status))
    assert macos.compilers() == [*found, paths["gcc"]]


@pytest.mark.parametrize(
    ("values", "cores"),
    [({b"hw.physicalcpu": 10, b"hw.perflevel0.physicalcpu": 4}, 4), ({b"hw.physicalcpu": 6}, 6)],
    ids=["with efficiency cores", "without"],
)
def test_a_mac_counts_its_performance_cores(monkeypatch, values, cores):
    class LibC:
        @staticmethod
        def sysctlbyname(name, value, size, new_value, new_size):
            if name not in values:
                return -1
            value.raw, size._obj.value = values[name].to_bytes(4, sys.byteorder), 4
            return 0

    monkeypatch.setattr(ctypes, "CDLL", lambda _: LibC)
    assert macos.cores() == cores


@pytest.mark.parametrize(
    ("extensions", "dot_product", "expected"),
    [
        ({"baseline": ["SSE2"], "found": ["AVX", "F16C", "FMA3", "AVX2"]}, False, "AVX2"),
        ({"baseline": ["X86_V2"], "found": ["X86_V3"]}, False, "AVX2"),
        ({"baseline": ["X86_V2"], "not found": ["X86_V3"]}, False, "scalar"),
        ({"baseline": ["SSE2"], "found": ["AVX", "AVX2"]}, False, "scalar"),
        ({"baseline": ["NEON", "ASIMD"], "found": ["ASIMDHP"]}, True, "NEON+dotprod"),
        ({"baseline": ["NEON", "ASIMD"]}, False, "NEON"),
    ],
)
def test_the_instruction_set_comes_from_numpys_report(
    monkeypatch, extensions, dot_product, expected
):
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": extensions})
    monkeypatch.setattr(system, "has_dot_product", lambda: dot_product)
    assert cpu.instruction_set()[0] == expected


@pytest.mark.parametrize(
    ("found", "has_vnni"),
    [
        (["X86_V3", "X86_V4", "AVX512_ICL"], True),
        (["F16C", "FMA3", "AVX2", "AVX512_SKX", "AVX512_CLX"], True),
        (["X86_V3", "X86_V4"], False),
        (["F16C", "FMA3", "AVX2", "AVX512_SKX"], False),
    ],
)
def test_vnni_is_used_only_where_numpy_reports_it(monkeypatch, found, has_vnni):
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"found": found}})
    name, flags = cpu.instruction_set()
    assert (name, cpu.VNNI_FLAG in flags) == ("AVX2", has_vnni)
