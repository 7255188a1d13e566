"""What is wrong with a result in the elective `experts`, whatever code produced it.

Each `explain_` function returns a sentence about the first rule that the result breaks, or "" if
it has nothing to add. The elective's tests pass them to `task.check`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minillm.course.grading.showing import show
from minillm.course.strict import StrictOps
from minillm.electives.experts import Expert, Group
from minillm.interfaces import Array, Linear

NO_RESULT = "In this case your code returns nothing. Does every branch end with a `return`?"
SMALLEST_FACTOR = 1e-3  # smaller factors of a weighted sum are rounding errors


def _close(yours: Any, expected: Any) -> bool:
    return bool(np.allclose(yours, expected, rtol=1e-5, atol=1e-5))


def _wrong_array(name: str, value: Any, shape: Sequence[int], *, integers: bool = False) -> str:
    if not isinstance(value, np.ndarray):
        return f"{name} is of type {type(value).__name__}. It must be a NumPy array."
    if integers and value.dtype.kind not in "iu":
        return f"{name} holds {value.dtype} values. It is used as an index, so it needs integers."
    if shape and value.shape != tuple(shape):
        return f"{name} has the shape {list(value.shape)}, and must have {list(shape)}."
    return ""


def explain_renormalised(weights: Array, yours: Any) -> str:
    if _wrong_array("", yours, weights.shape):
        return ""
    for before, after in zip(weights, yours, strict=True):
        change = f"You turn the row {show(before)} into {show(after)}"
        if not _close(after.sum(), 1):
            return f"{change}, which adds up to {after.sum():.6g}. Each row must add up to 1."
        if not _close(after, before / before.sum()):
            return f"{change}, so the ratios change. Scale all of a row's weights by one factor."
    return ""


def _wrong_choice(probabilities: Array, chosen: list[int], right: list[int]) -> str:
    """For one token."""
    if len(set(chosen)) < len(chosen):
        return "No expert may be chosen twice, even if two experts are equally probable."
    if not set(chosen) <= set(range(len(probabilities))):
        return f"The experts' numbers run from 0 to {len(probabilities) - 1}."
    if not np.array_equal(np.sort(probabilities[chosen]), np.sort(probabilities[right])):
        return "You do not choose this token's most probable experts."
    if not np.array_equal(probabilities[chosen], probabilities[right]):
        return "The experts are right, but they must be in order, with the most probable first."
    return (
        "Among experts that are equally probable, the one with the lower number must come first. "
        "If you sort, use a stable sort. Do not reverse its result, which also reverses the ties."
    )


def explain_routing(probabilities: Array, right: Any, yours: Any) -> str:
    """`right` and `yours` have the fields of a `Routing`."""
    if yours is None:
        return NO_RESULT
    if not hasattr(yours, "chosen"):
        return "Return a `Routing(chosen, weights)`, which holds two arrays of shape [T, k]."
    shape = right.chosen.shape
    if fault := _wrong_array("Your `chosen`", yours.chosen, shape, integers=True):
        return fault
    for token, chosen in enumerate(yours.chosen.tolist()):
        if chosen != (expected := right.chosen[token].tolist()):
            rule = _wrong_choice(probabilities[token], chosen, expected)
            return f"For token {token} you choose {show(chosen)}. {rule}"
    if fault := _wrong_array("The experts are right, but `weights`", yours.weights, shape):
        return fault
    for token, (weights, expected) in enumerate(zip(yours.weights, right.weights, strict=True)):
        if not _close(weights, expected):
            start = f"Your experts are right, but the routing weights of token {token}"
            if _close(np.sort(weights), np.sort(expected)):
                return f"{start} are in another order. weights[t, i] belongs to chosen[t, i]."
            if _close(weights / weights.sum(), expected / expected.sum()):
                sums = f"{weights.sum():.6g}, and should add up to {expected.sum():.6g}"
                return f"{start} add up to {sums}. Their ratios are right."
            return f"{start} do not follow the probabilities that this token gives those experts."
    return ""


def _wrong_group(yours: Any, right: Group) -> str:
    _, tokens, weights = yours
    if fault := _wrong_array("`tokens`", tokens, (), integers=True):
        return f"{fault} It lists the row numbers of the tokens that chose the expert."
    if tokens.ndim != 1:
        return (
            f"`tokens` has {tokens.ndim} axes. It must have one, with a row number for each token."
        )
    listed, expected = tokens.tolist(), right.tokens.tolist()
    if strangers := [token for token in listed if token not in expected]:
        return f"`tokens` is {listed}, but there is no token {strangers[0]} that chose this expert."
    if missing := [token for token in expected if token not in listed]:
        return f"`tokens` is {listed}, but token {missing[0]} also chose this expert."
    if listed != expected:
        return f"`tokens` is {listed}. It must list each token once, in rising order."
    if fault := _wrong_array("`weights`", weights, tokens.shape):
        return f"{fault} It holds one routing weight for each of the group's tokens."
    if not _close(weights, right.weights):
        return (
            f"the tokens are right, but `weights` is {show(weights)}. A token's weight stands in "
            "routing.weights at the same row and column as this expert in routing.chosen."
        )
    return "" if weights.dtype == np.float32 else f"`weights` is {weights.dtype}. Keep it float32."


def explain_groups(right: list[Group], yours: Any) -> str:
    if yours is None:
        return NO_RESULT
    if not isinstance(yours, list | tuple):
        return f"You return a {type(yours).__name__}. Return a list of groups."
    if not all(isinstance(group, tuple) and len(group) == 3 for group in yours):
        return "Each item of your list must be a `Group(expert, tokens, weights)`."
    if not all(isinstance(group[0], int | np.integer) for group in yours):
        return "The first field of a `Group` must be the expert's number, as an integer."
    numbers, expected = [int(group[0]) for group in yours], [group.expert for group in right]
    start = f"Your groups are for the experts {show(numbers)}"
    if extra := [number for number in numbers if number not in expected]:
        return f"{start}, but no token chose expert {extra[0]}, so it must have no group."
    if missing := [number for number in expected if number not in numbers]:
        return f"{start}, but expert {missing[0]} was chosen too."
    if len(numbers) > len(expected):
        return f"{start}. Each expert must have only one group, which holds all its tokens."
    if numbers != expected:
        return f"{start}. They must be in rising order of those numbers."
    for group, right_group in zip(yours, right, strict=True):
        if fault := _wrong_group(group, right_group):
            return f"In your group for expert {right_group.expert}, {fault}"
    return ""


def _weighted_sum(factors: Array, token: int) -> str:
    """In words, from factors [T, E + 1]. The last column is for the tokens themselves."""
    terms = []
    for row, column in np.argwhere(abs(factors) > SMALLEST_FACTOR):
        if column == factors.shape[1] - 1:
            name = f"x[{row}]"
        else:
            name = f"expert {column}" + ("" if row == token else f" on token {row}")
        terms.append(f"{factors[row, column]:.3g} × {name}")
    return " + ".join(terms[:5]) + " + …" * (len(terms) > 5) or "nothing but zeros"


def explain_mixture(x: Array, results: Array, right: Array, yours: Any) -> str:
    """Find out which results of the experts a wrong row is made of, and in which amounts.

    `results` [T, E, D] has every expert's result for every token. D must be greater than
    T·(E + 1), so that only one weighted sum of those results and the tokens gives a certain row.
    """
    if fault := _wrong_array("Your result", yours, x.shape):
        return f"{fault} It has one row for each token."
    if not np.isfinite(yours).all():
        return ""
    parts = np.concatenate([results, x[:, None]], axis=1)
    columns = parts.reshape(-1, x.shape[1]).T
    for token, rows in enumerate(zip(yours, right, strict=True)):
        if _close(*rows):
            continue
        factors, expected = (np.linalg.lstsq(columns, row)[0] for row in rows)
        if not np.allclose(columns @ factors, rows[0], rtol=1e-4, atol=1e-4):
            return (
                f"Your result for token {token} is not a weighted sum of experts' results. An "
                "expert must get the tokens' rows unchanged, and a routing weight must multiply a "
                "whole row of the expert's result."
            )
        found, wanted = (_weighted_sum(f.reshape(len(x), -1), token) for f in (factors, expected))
        if found != wanted:
            return f"For token {token} you compute: {found}.\nIt should be: {wanted}."
    return ""


def explain_runs(right: dict[str, list[int]], yours: dict[str, list[int]]) -> str:
    """Both are like `WatchingOps.runs`."""
    if unchosen := [expert for expert in yours if expert not in right]:
        return (
            f"You run {unchosen[0]}, which no token chose. A mixture is fast only because such "
            "experts are skipped. Loop over the chosen experts only."
        )
    for expert, sizes in yours.items():
        (tokens,) = right[expert]
        if len(sizes) > 1:
            return (
                f"You make {len(sizes)} separate runs of {expert}, and each run reads all its "
                "matrices again. Run it once, on all the tokens that chose it."
            )
        if sizes[0] > tokens:
            return (
                f"You run {expert} on {sizes[0]} rows, and only {tokens} of the tokens chose it. "
                "Give it only their rows."
            )
    return ""


class WatchingOps(StrictOps):
    """For each expert that runs, `runs` lists how many rows it was given each time."""

    def __init__(self, experts: Sequence[Expert]) -> None:
        self._names = {id(expert.gate_up): f"expert {n}" for n, expert in enumerate(experts)}
        self.runs: dict[str, list[int]] = {}

    def linear(self, x: Array, w: Linear) -> Array:
        if id(w) in self._names:
            self.runs.setdefault(self._names[id(w)], []).append(len(x))
        return super().linear(x, w)
