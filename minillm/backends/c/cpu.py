"""What this processor can do, and how much of it this process may use."""

import platform
import sys
from pathlib import Path
from typing import Any

import numpy as np

from minillm.backends.c.systems import system

AVX2_FEATURES = {"AVX2", "FMA3", "F16C"}
AVX2_FLAGS = ("-mavx2", "-mfma", "-mf16c")
VNNI_FLAG = "-DMINILLM_VNNI"  # selects a faster Q8_0 kernel, whose results are the same
ARM_DOT_PRODUCT_FLAG = "-march=armv8.2-a+dotprod"

# Best first: a name, the CPU features that it needs as NumPy calls them, and the compiler's flags.
INSTRUCTION_SETS = (
    ("AVX2", {*AVX2_FEATURES, "AVX512VNNI"}, (*AVX2_FLAGS, VNNI_FLAG)),
    ("AVX2", AVX2_FEATURES, AVX2_FLAGS),
    ("NEON+dotprod", {"ASIMD", "ASIMDDP"}, (ARM_DOT_PRODUCT_FLAG,)),
    ("NEON", {"ASIMD"}, ()),
)
SCALAR = ("scalar", ("-DMINILLM_SCALAR",))


def features() -> frozenset[str]:
    """The features that the kernels care about and that this CPU has."""
    config: Any = np.show_config(mode="dicts")  # NumPy has already asked the processor
    extensions = config.get("SIMD Extensions", {})
    present = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    if "X86_V3" in present:  # from NumPy 2.4 on, one name stands for a group of features
        present |= AVX2_FEATURES
    if present & {"AVX512_CLX", "AVX512_ICL"}:  # the groups that include VNNI
        present.add("AVX512VNNI")
    if "ASIMD" in present and system.has_dot_product():  # not every NumPy lists that one
        present.add("ASIMDDP")
    return frozenset(name for _, needs, _ in INSTRUCTION_SETS for name in needs & present)


def instruction_set(simd: bool = True) -> tuple[str, tuple[str, ...]]:
    """The name of the best instruction set that runs here, and the flags that compile for it."""
    if simd and sys.maxsize > 2**32:
        present = features()
        for name, needs, flags in INSTRUCTION_SETS:
            if needs <= present:
                return name, flags
    return SCALAR


def cpu_name() -> str:
    """Such as "AMD EPYC 7763" or "Apple M2", for saying where a speed was measured."""
    return system.cpu_name() or platform.processor() or platform.machine()


def default_threads(root: Path = Path("/")) -> int:
    """One thread for each core that this process may use. Hyperthreads count once.

    `root` is the folder in which Linux has /sys and /proc.
    """
    return system.cores(root)
