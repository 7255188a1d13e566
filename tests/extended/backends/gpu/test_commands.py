"""The commands, as a user types them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from minillm.backends.gpu.sources import THREADS, dispatch_of
from reference import CHECKPOINTS

ROOT = Path(__file__).parents[4]
pytestmark = pytest.mark.usefixtures("device")


def python(*arguments, **environment):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, encoding="utf-8")


def test_generate(device):
    generate = "-m", "minillm", "generate", "Once upon a time", "-m", CHECKPOINTS / "storyteller"
    ours, expected = (
        python(*generate, "--max-tokens=12", "--backend", b) for b in ("gpu", "numpy")
    )
    assert (ours.returncode, ours.stdout) == (0, expected.stdout)
    assert f"gpu ({device.adapter})" in " ".join(ours.stderr.split())


def test_doctor_lists_the_adapters_and_reports_a_wrong_choice(device):
    lines = python("-m", "minillm", "doctor").stdout.splitlines()
    (line,) = [line for line in lines if "used by --backend gpu" in line]
    assert line.startswith(f"ok   GPU {device.adapter.number}")
    assert str(device.adapter) in line
    assert ("only software" in line) == device.adapter.is_software
    wrong = python("-m", "minillm", "doctor", MINILLM_GPU="99")
    assert wrong.returncode == 1
    assert re.search(r"FIX +GPU .*\n +There is no GPU adapter '99'", wrong.stdout)


def test_bench_reports_the_share_of_the_devices_bandwidth(device):
    flags = "--backend=gpu", "--max-context=20", "--depth=8", "--repeats=1", "--json"
    facts = json.loads(python("-m", "minillm", "bench", "-m", CHECKPOINTS / "llama", *flags).stdout)
    assert facts["gpu"] == device.name
    assert facts["prefill"] > 0
    # BF16 blocks with float32 norms, the head, and 14 tokens in the cache.
    block = 2 * 96 * (320 + 192 + 3 * 128) + 4 * 2 * 96
    assert facts["bytes_per_token"] == 2 * block + 2 * 416 * 96 + 14 * 2 * 2 * 64 * 4
    share = facts["bytes_per_token"] * facts["decode"] / facts["bandwidth"]
    assert facts["bandwidth_share"] == pytest.approx(share)


def test_the_bandwidth_kernel_reads_every_word_once(device):
    words = np.random.default_rng(0).integers(1 << 32, size=THREADS * 96, dtype=np.uint32)
    x, y, sizes = device.store(words), device.allocate(8 * THREADS), (len(words) // 4, 2 * THREADS)
    device.enqueue([dispatch_of(device, ["read_memory"], [x], [y], sizes, 2)])
    found = device.read(y, np.uint32, 2 * THREADS)
    assert np.bitwise_xor.reduce(found) == np.bitwise_xor.reduce(words)


@pytest.mark.slow
def test_the_tool_that_times_a_gpu():
    flags = "--only=timing", "--shapes=tiny", "--max-context=20", "--repeats=1"
    result = python("tools/check_gpu.py", *flags)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"Decode of 20 .*\n(.*\n)+Bandwidth .* on the GPU\nOur share", result.stdout)
