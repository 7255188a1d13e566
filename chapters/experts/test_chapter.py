"""The tests of the elective `experts`. Within each task the smallest case comes first.

The routing weights in the random cases do not add up to 1, and some experts are never chosen.
"""

from collections import Counter
from dataclasses import make_dataclass
from functools import partial

import numpy as np
import pytest

from minillm.course.grading import expert_feedback as feedback
from minillm.course.strict import StrictOps
from minillm.electives import experts as module
from minillm.electives.experts import Expert, Group, Mixture, Routing
from minillm.interfaces import Matrix

OPS = StrictOps()
LESSON = "the one in the lesson"
T, D, E, F = 5, 48, 7, 8  # `explain_mixture` needs D > T·(E + 1)
rng = np.random.default_rng(17)


def random(*shape):
    return rng.normal(size=shape).astype(np.float32)


def layer(*matrices, bias=None):
    return OPS.prepare([Matrix.from_floats(np.float32(matrix)) for matrix in matrices], bias)


def multiplying_expert(factor):
    """An expert that multiplies a token of two numbers by `factor`. Its gate is always 20."""
    gate_up = layer(np.zeros((2, 2)), np.eye(2), bias=np.float32([20, 20, 0, 0]))
    return Expert(gate_up, layer(np.eye(2) * factor / 20))


LESSON_X = np.float32([[1, 2], [0, 1], [2, 1]])
LESSON_ROUTER = [[0.7, 0], [2, -1], [0.4, 0.7], [-1, 0.5]]
LESSON_CHOSEN = np.array([[2, 0], [3, 2], [2, 3]])
LESSON_WEIGHTS = np.float32([[0.75, 0.25], [0.6, 0.4], [0.9, 0.1]])
LESSON_EXPERTS = [multiplying_expert(factor) for factor in (10, 20, 30, 40)]
LESSON_MIXTURE = f"{LESSON}, where experts 0 to 3 multiply a token by 10, 20, 30 and 40"

X, ROUTER = random(T, D), random(E, D) / 6
MATRICES = [(random(F, D) / 6, random(F, D) / 6, random(D, F) / 2) for _ in range(E)]
EXPERTS = [Expert(layer(gate, up), layer(down)) for gate, up, down in MATRICES]
CHOSEN = np.array([[6, 0, 3], [2, 6, 0], [3, 5, 6], [0, 2, 6], [6, 3, 2]])
WEIGHTS = np.float32([[50, 30, 10], [40, 25, 5], [35, 20, 15], [45, 12, 8], [32, 24, 18]]) / 100


def reference_probabilities(x, router):
    scores = np.float64(x) @ np.float64(router).T
    return np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))


def reference_expert(token, expert):
    gate, up, down = (np.float64(matrix) for matrix in MATRICES[expert])
    return down @ (gate @ token / (1 + np.exp(-gate @ token)) * (up @ token))


# A `Routing` as a dataclass, so that a failure names the wrong field.
RoutingFields = make_dataclass("Routing", Routing._fields)


def reference_routing(probabilities, k, renormalise=False):
    best = [sorted(enumerate(row), key=lambda pair: -pair[1])[:k] for row in probabilities]
    chosen, weights = np.array(best).transpose(2, 0, 1)
    totals = weights.sum(axis=1)[:, None] if renormalise else 1
    return RoutingFields(chosen.astype(np.int64), weights / totals)


def fields(result):
    return RoutingFields(*result) if hasattr(result, "chosen") else result


def check_routing(task, scenario, arguments, probabilities, expected, about):
    explain = partial(feedback.explain_routing, probabilities, expected)
    task.check(*arguments, via=scenario, expect=expected, about=about, explain=explain)


@pytest.mark.task("router_probabilities")
class TestRouterProbabilities:
    @staticmethod
    def scenario(x, router):
        return module.router_probabilities(x, layer(router), OPS)

    def check(self, task, x, router, about):
        expected = reference_probabilities(x, router)
        task.check(x, np.float32(router), via=self.scenario, expect=expected, about=about)

    def test_the_case_from_the_lesson(self, task):
        self.check(task, LESSON_X[:1], LESSON_ROUTER, LESSON)

    def test_several_tokens(self, task):
        self.check(task, X, ROUTER, f"{T} tokens and {E} experts")

    def test_scores_far_from_zero(self, task):
        about = "scores of about 300 for one token, and of about -300 for the other"
        self.check(task, np.float32([[1], [-1]]), [[300], [301], [299]], about)


@pytest.mark.task("top_k")
class TestTopK:
    PROBABILITIES = np.float32(reference_probabilities(X, ROUTER))

    @staticmethod
    def scenario(probabilities, k):
        return fields(module.top_k(probabilities, k))

    def check(self, task, probabilities, k, about):
        expected = reference_routing(probabilities, k)
        check_routing(task, self.scenario, (probabilities, k), probabilities, expected, about)

    def test_the_case_from_the_lesson(self, task):
        self.check(task, np.float32([[0.2, 0.1, 0.6, 0.1]]), 2, LESSON)

    @pytest.mark.parametrize("k", [3, 1, E])
    def test_several_tokens(self, task, k):
        self.check(task, self.PROBABILITIES, k, f"{T} tokens choose {k} of {E} experts")

    @pytest.mark.parametrize(
        ("counts", "k"),
        [([1, 3, 3, 3], 2), ([2, 2, 5, 1], 3), ([0, 0, 1, 0], 3), ([1, 2, 2, 1, 2] * 8, 26)],
    )
    def test_ties(self, task, counts, k):
        """NumPy's default sort may keep the order of a few equal numbers, but not of many."""
        self.check(task, np.float32([counts]) / sum(counts), k, "some experts are equally probable")

    def test_many_experts(self, task):
        probabilities = np.float32(np.random.default_rng(0).dirichlet(np.ones(512), size=2))
        self.check(task, probabilities, 100, "2 tokens choose 100 of 512 experts")


@pytest.mark.task("renormalise")
class TestRenormalise:
    def check(self, task, weights, expected, about):
        explain = partial(feedback.explain_renormalised, weights)
        task.check(weights, expect=np.array(expected), about=about, explain=explain)

    def test_the_case_from_the_lesson(self, task):
        self.check(task, np.float32([[0.6, 0.2]]), [[0.75, 0.25]], LESSON)

    @pytest.mark.parametrize(("tokens", "k"), [(3, 3), (5, 2), (4, 1)])
    def test_several_tokens(self, task, tokens, k):
        weights = WEIGHTS[:tokens, :k]
        expected = [row / sum(row) for row in np.float64(weights)]
        self.check(task, weights, expected, f"{tokens} tokens, and k is {k}")

    def test_small_weights(self, task):
        self.check(task, np.float32([[0.0008, 0.0002]]), [[0.8, 0.2]], "a sum of only 0.001")


@pytest.mark.task("route")
@pytest.mark.parametrize("renormalise", [True, False])
class TestRoute:
    @staticmethod
    def scenario(x, router, k, renormalise):
        w = Mixture(layer(router), EXPERTS[: len(router)], k, renormalise)
        return fields(module.route(x, w, OPS))

    def check(self, task, x, router, k, renormalise):
        probabilities = reference_probabilities(x, router)
        expected = reference_routing(probabilities, k, renormalise)
        about = f"w.k is {k}, and w.renormalise is {renormalise}"
        arguments = x, np.float32(router), k, renormalise
        check_routing(task, self.scenario, arguments, probabilities, expected, about)

    def test_the_case_from_the_lesson(self, task, renormalise):
        self.check(task, LESSON_X[:1], LESSON_ROUTER, 2, renormalise)

    @pytest.mark.parametrize("k", [3, 1])
    def test_several_tokens(self, task, k, renormalise):
        self.check(task, X, ROUTER, k, renormalise)


def check_mixing(task, experts, case, **options):
    """The task is `mix_one_token` or `mix_chunk`, which take the same arguments."""
    mix = task.attempt.task.finished()  # while a case runs, this reaches the learner's code

    def scenario(x, chosen, weights):
        return mix(x, Routing(chosen, weights), experts, OPS)

    task.check(*case, via=scenario, **options)


def check_which_experts_run(task, rows):
    mix = task.attempt.task.finished()

    def runs(chosen):
        ops = feedback.WatchingOps(EXPERTS)
        mix(X[rows], Routing(chosen, WEIGHTS[rows]), EXPERTS, ops)
        return dict(sorted(ops.runs.items()))

    tokens = Counter(CHOSEN[rows].ravel().tolist())
    expected = {f"expert {expert}": [tokens[expert]] for expert in sorted(tokens)}
    about = "which experts run, and on how many rows each time"
    explain = partial(feedback.explain_runs, expected)
    task.check(CHOSEN[rows], via=runs, expect=expected, about=about, explain=explain)


def check_the_lessons_mixture(task, tokens):
    case = LESSON_X[:tokens], LESSON_CHOSEN[:tokens], LESSON_WEIGHTS[:tokens]
    expected = np.float32([[25, 50], [0, 36], [62, 31]])[:tokens]
    check_mixing(task, LESSON_EXPERTS, case, expect=expected, about=LESSON_MIXTURE)


def check_a_random_mixture(task, rows, k):
    x, chosen, weights = case = X[rows], CHOSEN[rows, :k], WEIGHTS[rows, :k]
    results = np.array([[reference_expert(token, expert) for expert in range(E)] for token in x])
    expected = np.array([weights[t] @ results[t, chosen[t]] for t in range(len(x))])
    explain = partial(feedback.explain_mixture, x, results, expected)
    about = "random experts, and routing weights that do not add up to 1"
    check_mixing(task, EXPERTS, case, expect=expected, about=about, explain=explain)


@pytest.mark.task("mix_one_token")
class TestMixOneToken:
    def test_the_case_from_the_lesson(self, task):
        check_the_lessons_mixture(task, tokens=1)

    @pytest.mark.parametrize(("token", "k"), [(1, 3), (2, 2), (0, 1)])
    def test_random_experts(self, task, token, k):
        check_a_random_mixture(task, [token], k)

    def test_only_the_chosen_experts_run(self, task):
        check_which_experts_run(task, [4])


@pytest.mark.task("group_by_expert")
class TestGroupByExpert:
    def check(self, task, chosen, weights, about):
        expected, results = [], []
        for expert in sorted(set(chosen.ravel().tolist())):
            tokens = [t for t, row in enumerate(chosen) if expert in row]
            own = [weights[t, chosen[t].tolist().index(expert)] for t in tokens]
            expected.append(Group(expert, np.array(tokens, np.int64), np.array(own)))

        def scenario(chosen, weights):
            results[:] = [module.group_by_expert(Routing(chosen, weights))]
            return results[0]

        explain = partial(feedback.explain_groups, expected)
        task.check(chosen, weights, via=scenario, expect=expected, about=about, explain=explain)
        if not isinstance(results[0], list | tuple):
            task.fail("Your groups are right, but you must return them in a list.")
        if not all(hasattr(group, "tokens") for group in results[0]):
            task.fail("Your numbers are right, but each item must be a `Group`, not a plain tuple.")

    def test_the_case_from_the_lesson(self, task):
        self.check(task, LESSON_CHOSEN, LESSON_WEIGHTS, LESSON)

    @pytest.mark.parametrize(("tokens", "k"), [(1, 3), (5, 1), (5, 3)])
    def test_other_sizes(self, task, tokens, k):
        self.check(task, CHOSEN[:tokens, :k], WEIGHTS[:tokens, :k], f"T is {tokens}, and k is {k}")

    def test_experts_with_high_numbers(self, task):
        """Python happens to keep a set of small numbers in order, but not a set of these."""
        chosen = np.array([[200, 9], [9, 64], [17, 200]])
        self.check(task, chosen, LESSON_WEIGHTS, "a model with 256 experts")

    def test_many_tokens(self, task):
        """An unstable sort by expert may keep a few tokens in order, but not many."""
        self.check(task, np.tile(CHOSEN, (4, 1)), np.tile(WEIGHTS, (4, 1)), "20 tokens")


@pytest.mark.task("mix_chunk")
class TestMixChunk:
    def test_the_case_from_the_lesson(self, task):
        check_the_lessons_mixture(task, tokens=3)

    @pytest.mark.parametrize(("tokens", "k"), [(2, 2), (1, 3), (5, 1), (5, 3)])
    def test_random_experts(self, task, tokens, k):
        check_a_random_mixture(task, range(tokens), k)

    def test_each_expert_runs_once_on_its_own_tokens(self, task):
        check_which_experts_run(task, range(4))
