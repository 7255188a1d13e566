"""Logits processors, constraints and log-probabilities, on every way of decoding."""

import numpy as np
import pytest

from minillm import MinillmError
from minillm.engine.decoding import fill_reply
from minillm.engine.requests import check_request
from minillm.engine.sampler import Sampler
from minillm.generate import Reply
from minillm.kv_cache import new_cache
from reference import oracle

PROMPT = [5, 9, 300, 5, 9, 300, 5, 9]
CYCLE = [5, 9, 300]


def follow_the_cycle(logits, history):
    """Depends on the whole history, and writes text that the lookup draft guesses right."""
    wanted = CYCLE[len(history) % 3] if len(history) != 15 else 77
    logits[np.arange(len(logits)) != wanted] = -np.inf
    return logits


def expected_logprobs(checkpoints, ids):
    logits = oracle.logits(checkpoints / "llama", ids).astype(np.float64)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


@pytest.mark.parametrize("way", ["greedy", "sampled", "lookup", "draft model", "beams", "batch"])
def test_a_processor_is_obeyed(tiny, way):
    engine, seen = tiny(), []
    options = {
        "sampled": {"temperature": 2.0, "top_p": 0.9, "seed": 1},
        "lookup": {"draft": "lookup"},
        "draft model": {"draft": tiny()},
        "beams": {"beams": 3},
    }.get(way, {})
    options["processors"] = [follow_the_cycle, lambda logits, ids: seen.append(ids) or logits]
    if way == "batch":
        reply = engine.generate_batch([[1], PROMPT], 12, **options)[1]
    else:
        reply = engine.generate(PROMPT, 12, **options)
    assert reply.token_ids == [300, 5, 9, 300, 5, 9, 300, 77, 9, 300, 5, 9]
    assert all(PROMPT + reply.token_ids[:n] in seen for n in range(12))
    assert way != "lookup" or 0 < reply.stats.accepted_tokens < reply.stats.drafted_tokens


@pytest.mark.parametrize("draft", [None, "lookup"])
def test_logprobs_are_the_models_own(tiny, checkpoints, backend, draft):
    options = {"draft": draft, "processors": [follow_the_cycle], "temperature": 0.5, "top_k": 2}
    reply = tiny("llama", backend).generate(PROMPT, 12, logprobs=3, **options)
    rows = expected_logprobs(checkpoints, PROMPT + reply.token_ids)[len(PROMPT) - 1 : -1]
    assert [choice.token for choice in reply.logprobs] == reply.token_ids
    for choice, row in zip(reply.logprobs, rows, strict=True):
        best = np.argsort(-row)[:3]
        assert choice.logprob == pytest.approx(row[choice.token], abs=2e-4)
        assert [token for token, _ in choice.alternatives] == best.tolist()
        assert [value for _, value in choice.alternatives] == pytest.approx(row[best], abs=2e-4)


def test_asking_for_logprobs_changes_no_token(tiny):
    options = {"temperature": 1.0, "seed": 3, "repetition_penalty": 1.2}
    plain = tiny().generate(PROMPT, 20, **options)
    reported = tiny().generate(PROMPT, 20, logprobs=0, **options)
    assert plain.logprobs is None
    assert [(c.token, c.alternatives) for c in reported.logprobs] == [
        (token, []) for token in plain.token_ids
    ]
    assert len(tiny().generate(PROMPT, 1, logprobs=10**6).logprobs[0].alternatives) == 416
    assert tiny().generate(PROMPT, 0, logprobs=1).logprobs == []
    with pytest.raises(MinillmError, match="beams or logprobs"):
        tiny().generate(PROMPT, beams=2, logprobs=1)


@pytest.mark.parametrize(
    ("processor", "message"),
    [
        (lambda logits, history: None, "returned None"),
        (lambda logits, history: logits[:5], r"the shape \[5\].*416 logits"),
        (lambda logits, history: logits * np.nan, "NaN or [+]inf"),
        (lambda logits, history: logits + np.inf, "NaN or [+]inf"),
        (lambda logits, history: logits - np.inf, "Every token is ruled out"),
        (follow_the_cycle, "Every token is ruled out"),
    ],
)
def test_a_processor_that_leaves_nothing_to_sample_is_named(tiny, processor, message):
    engine = tiny()
    with pytest.raises(MinillmError, match=message):
        engine.generate(PROMPT, 3, processors=[processor], forbid=[300])
    assert engine.generate(PROMPT, 3).token_ids == tiny().generate(PROMPT, 3).token_ids


def test_a_constraint_comes_after_the_processors_and_before_the_filters(tiny, checkpoints):
    class Rising:
        """Each token must be among the 20 after the last."""

        last = 0

        def allowed(self):
            return np.isin(np.arange(416), np.arange(self.last + 1, self.last + 21))

        def advance(self, token):
            self.last = token

    def only_even(logits, history):
        assert np.isfinite(logits).all()
        logits[1::2] = -np.inf
        return logits

    request = check_request(
        None, 8, temperature=1.0, top_k=1, processors=[only_even], constraint=Rising
    )
    model, reply = tiny().model, Reply(8, stop_ids=())
    list(fill_reply(model, new_cache(model), PROMPT, Sampler(request, PROMPT), reply))
    rows = expected_logprobs(checkpoints, PROMPT + reply.ids)[len(PROMPT) - 1 : -1]
    for last, token, row in zip([0, *reply.ids[:-1]], reply.ids, rows, strict=True):
        assert token == max(range(last + 2, last + 21, 2), key=row.__getitem__)
