"""The paged KV cache by itself. tests/engine/test_scheduler.py has it under many requests."""

import numpy as np
import pytest

import minillm
from minillm.backends.cache import PAGE
from minillm.backends.paged_cache import PagedCache, PagedMemory
from minillm.kv_cache import KVCache, feed

IDS = np.random.default_rng(0).integers(0, 400, 200).tolist()


@pytest.fixture(scope="module")
def model(checkpoints, backend):
    return minillm.load(checkpoints / "llama", backend).model


def test_a_fork_goes_on_without_changing_its_original(model):
    memory = PagedMemory(model.config, 4, "f32", model.ops)
    prefix, endings = IDS[: PAGE + 6], (IDS[100:105], IDS[150:155])
    cache = PagedCache(memory)
    feed(model, cache, model.embed(prefix))
    branches = cache, cache.fork()
    assert memory.pool.available == 0

    for step in range(5):
        for branch, ending in zip(branches, endings, strict=True):
            got = feed(model, branch, model.embed([ending[step]]))
            whole = feed(model, KVCache(model.config), model.embed(prefix + ending[: step + 1]))
            np.testing.assert_allclose(got[0], whole[-1], atol=1e-4)

    for branch in branches:
        branch.truncate(0)
    assert memory.pool.available == 4
