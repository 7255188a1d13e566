"""How one request chooses its tokens: logits processors, a constraint, then chapter 06."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from minillm.electives.constrained_decoding import apply_mask
from minillm.engine.checks import ModelView
from minillm.engine.constraints.protocol import allowed_by
from minillm.engine.requests import Processor, Request
from minillm.engine.shortlist import allowed_logits, likeliest
from minillm.errors import MinillmError
from minillm.interfaces import Array, Indices
from minillm.quant import log_softmax


class Choice(NamedTuple):
    """A chosen token. Log-probabilities are the model's own, before any processor or filter."""

    token: int
    logprob: float
    alternatives: list[tuple[int, float]]  # the likeliest tokens and their log-probabilities


class Sampler:
    """The state of one request's sampling. `history` is the prompt and the tokens so far."""

    def __init__(self, request: Request, prompt: Sequence[int]) -> None:
        self.request = request
        self.constraint = None if request.constraint is None else request.constraint()
        self.rng = np.random.default_rng(request.seed)
        self.history = list(prompt)
        self.choices: list[Choice] = []  # filled only if the request asks for log-probabilities

    @property
    def is_plain(self) -> bool:
        """Whether chapter 06's filters are all that this request needs."""
        request = self.request
        return not request.processors and request.logprobs is None and self.constraint is None

    @property
    def is_argmax(self) -> bool:
        """Whether each token is the one with the highest logit, unless that one is forbidden."""
        sampling = self.request.sampling
        is_greedy = sampling.temperature == 0 and sampling.repetition_penalty is None
        return is_greedy and self.is_plain and self.request.beams == 1

    def adjust(self, logits: Array, ahead: Sequence[int] = ()) -> Array:
        """The logits that chapter 06 is to sample from. [V] -> [V]

        `ahead` are tokens that follow the history and are not chosen yet: guesses, or a beam.
        """
        for processor in self.request.processors:
            logits = run_processor(processor, logits, [*self.history, *ahead])
        if self.constraint is not None:
            logits = apply_mask(logits, allowed_by(self.constraint, len(logits)))
        allowed_logits(logits, self.request.sampling)
        return logits

    def accept(self, token: int, logits: Array) -> None:
        """Take note that `token` was chosen. `logits` [V] are the model's, before `adjust`."""
        self.history.append(token)
        if self.constraint is not None:
            self.constraint.advance(token)
        if self.request.logprobs is not None:
            self.choices.append(choice_of(token, logits, self.request.logprobs))


def choice_of(token: int, logits: Array, alternatives: int) -> Choice:
    logprobs = log_softmax(logits)
    ranked = likeliest(logprobs, alternatives).tolist()
    return Choice(token, float(logprobs[token]), [(i, float(logprobs[i])) for i in ranked])


def run_processor(processor: Processor, logits: Array, history: list[int]) -> Array:
    """Call a user's function on a copy of `logits`, and check what it returns."""
    result = processor(logits.copy(), history)
    name = getattr(processor, "__name__", type(processor).__name__)
    if np.shape(result) != logits.shape:
        found = "None" if result is None else f"the shape {list(np.shape(result))}"
        raise MinillmError(
            f"The processor {name} returned {found}. It must return {len(logits):,} logits, one "
            "for each token."
        )
    result = np.asarray(result, dtype=np.float32)
    if not result.max() < np.inf:
        raise MinillmError(
            f"The processor {name} returned NaN or +inf. It may return finite logits, and -inf to "
            "rule a token out."
        )
    return result


@dataclass(frozen=True)
class AdjustedModel(ModelView):
    """A model whose logits have been through a sampler's `adjust`.

    With it, the loops of chapters 11 and 14 obey processors and constraints without knowing of
    them, and so do a learner's versions of those loops. Each of their passes reads the last chosen
    token and then any guesses, and each token that they yield comes from the next row of logits.
    """

    sampler: Sampler
    guesses: list[int]  # of the current pass
    unadjusted: deque[Array]  # the rows of logits of the current pass that no token has used yet

    def embed(self, ids: Sequence[int] | Indices) -> Array:
        self.guesses[:] = [int(token) for token in ids[1:]]
        self.unadjusted.clear()
        return self.inner.embed(ids)

    def logits(self, hidden: Array) -> Array:
        return np.stack([self.adjust(row) for row in self.inner.logits(hidden)])

    def adjust(self, row: Array) -> Array:
        ahead = self.guesses[: len(self.unadjusted)]
        self.unadjusted.append(row)
        return self.sampler.adjust(row, ahead)

    def accept(self, token: int) -> None:
        self.sampler.accept(token, self.unadjusted.popleft())
