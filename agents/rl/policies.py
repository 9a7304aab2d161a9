"""Policies that share one scorer across items, for Stable-Baselines3's own training code.

A network over the flat catalogue must learn what a feature means at each of N positions, and on
changing features it never does. These score every item with the same weights. None of them knows
the choice model: they see features, revenues and rewards.
"""

import math
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.distributions import SquashedDiagGaussianDistribution
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from torch import Tensor, nn

from agents.rl.scaling import Scaling
from mnl_gym import Problem
from mnl_gym.toolkit import Bools, Ints, Rules, Shop
from mnl_gym.toolkit.kernels import fits, keep_allowed, kernel

_GONE = -1e30  # as a logit, minus infinity with finite gradients
#: The empty slot's first logit, against 0 for each item, so that most early offers are full.
STOP = -2.0
#: The reward, as a share of the greatest, that one unit of an item's score stands for.
ITEM_WORTH = 0.02
#: The width, in scores, over which the critic blurs the edge of an offer.
BLUR = 0.3


class Scorer(nn.Module):
    """A linear score of each item's standardised features and revenue, or -∞ if it is out."""

    def __init__(self, problem: Problem, scaling: Scaling) -> None:
        super().__init__()
        self.shape = (-1, problem.n_items, problem.dim + 1 + problem.availability)
        self.scaling = scaling
        # All the features together start with the same say as the revenue.
        self.scale = torch.tensor([1 / math.sqrt(problem.dim)] * problem.dim + [1.0])
        self.weights = nn.Parameter(torch.zeros(problem.dim + 1))

    def forward(self, obs: Tensor) -> Tensor:
        rows = obs.view(self.shape)
        available = rows[..., -1] > 0 if rows.shape[-1] > len(self.scale) else None
        if available is not None:
            rows = rows[..., :-1]
        if not self.scaling.applied:
            rows = torch.as_tensor(self.scaling.standardise(rows.numpy(force=True))).to(rows)
        scores = rows @ (self.weights * self.scale)
        return scores if available is None else scores.where(available, _GONE)


class RankingPolicy(BasePolicy):
    """For `ppo` and `a2c`: the top K of the scores plus Gumbel noise, a Plackett-Luce ranking.

    The empty slot competes with the items and ends the offer, so an offer can be short. Gaussian
    noise on N scores would put every item's noise in the gradient; this puts in K picks. An item
    whose group is full is passed over.
    """

    def __init__(
        self,
        observations: Any,
        actions: Any,
        rate: Schedule,
        problem: Problem,
        scaling: Scaling,
        use_sde: bool,
        **keywords: Any,
    ) -> None:
        super().__init__(observations, actions, **keywords)
        self.problem, self.rules = problem, Shop(problem).rules({})
        self.scorer = Scorer(problem, scaling)
        self.stop = nn.Parameter(torch.full((1, 1), STOP))
        self.value = nn.Parameter(torch.full((1, 1), 0.5))
        self.optimizer = self.optimizer_class(
            self.parameters(), lr=rate(1), **self.optimizer_kwargs
        )  # type: ignore[call-arg]

    def forward(self, obs: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """Draw an offer for each row."""
        n, k = self.problem.n_items, self.problem.capacity
        picks, every = np.full((len(obs), k), n), self._logits(obs).numpy(force=True)
        for row, logits in enumerate(every):
            noise = 0.0 if deterministic else np.random.gumbel(size=n + 1)  # noqa: NPY002
            ranking = np.argsort(-(logits + noise))
            ranking = ranking[: ranking.argmax()]  # up to the empty slot, N
            size = keep_allowed(ranking, self.rules)
            picks[row, :size] = ranking[:size]
        log_probs = self._log_prob(torch.from_numpy(every), picks)
        return torch.from_numpy(picks), self.predict_values(obs), log_probs

    def evaluate_actions(self, obs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits = self._logits(obs)
        first = logits.log_softmax(1)  # the first pick's entropy stands for the ranking's
        entropy = -(first.exp() * first).sum(1)
        return self.predict_values(obs), self._log_prob(logits, actions.long().numpy()), entropy

    def predict_values(self, obs: Tensor) -> Tensor:
        return self.value.expand(len(obs), 1).clone()

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self.forward(observation, deterministic)[0]

    def _logits(self, obs: Tensor) -> Tensor:
        return torch.cat((self.scorer(obs), self.stop.expand(len(obs), 1)), 1)

    def _log_prob(self, logits: Tensor, picks: Ints) -> Tensor:
        """Each pick is a softmax choice among the items that still fit, and the empty slot."""
        closed = torch.from_numpy(_closed(picks, self.problem.n_items, self.rules))
        shares = logits[:, None].masked_fill(closed, _GONE).log_softmax(2)
        return shares.gather(2, torch.from_numpy(picks)[..., None]).sum((1, 2))


@kernel
def _closed(picks: Ints, n_items: int, rules: Rules) -> Bools:
    """For each pick of each offer, the items that the earlier picks have ruled out."""
    closed = np.zeros((len(picks), picks.shape[1], n_items + 1), np.bool_)
    for row, offer in enumerate(picks):
        for k in range(len(offer)):
            ended = k > 0 and offer[k - 1] == n_items
            for item in range(n_items):
                closed[row, k, item] = ended or not fits(item, offer[:k], rules)
            for item in offer[:k]:
                closed[row, k, item] = item < n_items
    return closed


class Modeless(nn.Module):
    def set_training_mode(self, mode: bool) -> None:
        """Nothing here depends on the mode, and setting it each round costs more than acting."""


class OfferValue(nn.Module):
    """An offer's reward: a weighted sum of its items' scores, plus a parabola in its size.

    That is linear in `describe(members)`, with the coefficients that `forward` gives.
    """

    def __init__(self, problem: Problem, scaling: Scaling) -> None:
        super().__init__()
        self.capacity = problem.capacity
        self.scorer = Scorer(problem, scaling)
        self.size = nn.Parameter(torch.tensor([[0.5, 0.0]]))

    def forward(self, obs: Tensor) -> Tensor:
        return self.coefficients(self.scorer(obs))

    def coefficients(self, scores: Tensor) -> Tensor:
        return torch.cat((scores, self.size.expand(len(scores), 2)), 1)

    def describe(self, members: Tensor) -> Tensor:
        """`members` has a row for each offer, with 1 for an item in it and 0 for the rest."""
        size = members.sum(1, keepdim=True)
        full = size / self.capacity
        # An item counts for more in a smaller offer. With a plain sum, `dqn` never tried one.
        worth = ITEM_WORTH * (self.capacity / size.clamp(min=1)).sqrt()
        return torch.cat((members * worth, full, full * (1 - full)), 1)


class BestQ(Modeless):
    """The `OfferValue` of the best assortment of each size, which is a top few by score.

    A target network is only ever maximised, so this serves as one.
    """

    def __init__(self, problem: Problem, scaling: Scaling) -> None:
        super().__init__()
        self.value = OfferValue(problem, scaling)
        self.top_few = self.value.describe(
            torch.ones(problem.capacity + 1, problem.capacity).tril(-1)
        ).T

    def forward(self, obs: Tensor) -> Tensor:
        return self.best(obs)[0]

    def best(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        """The values for sizes 0 to K, and the top K items."""
        scores, items = self.value.scorer(obs).topk(self.value.capacity)
        return self.value.coefficients(scores) @ self.top_few, items


class SubsetQ(BestQ):
    """The `OfferValue` of every assortment."""

    def __init__(self, problem: Problem, scaling: Scaling, subsets: Ints) -> None:
        super().__init__(problem, scaling)
        n = problem.n_items
        members = torch.zeros(len(subsets), n + 1).scatter(1, torch.as_tensor(subsets), 1.0)
        self.descriptions = self.value.describe(members[:, :n]).T.contiguous()
        self.numbers = {
            frozenset(items) - {n}: number for number, items in enumerate(subsets.tolist())
        }

    def forward(self, obs: Tensor) -> Tensor:
        values: Tensor = self.value(obs) @ self.descriptions
        return values

    def _predict(self, obs: Tensor, deterministic: bool = True) -> Tensor:
        """Where `forward` is greatest, found without listing it."""
        values, items = self.best(obs)
        tops = zip(items.tolist(), values.argmax(1).tolist(), strict=True)
        return torch.tensor([self.numbers[frozenset(top[:size])] for top, size in tops])


class SubsetPolicy(Modeless, DQNPolicy):
    """For `dqn`."""

    def __init__(self, *arguments: Any, problem: Problem, scaling: Scaling, subsets: Ints) -> None:
        self.shared, self.subsets = (problem, scaling), subsets
        super().__init__(*arguments)

    def make_q_net(self) -> Any:
        """Called for the online network, then for its target."""
        return (
            BestQ(*self.shared) if hasattr(self, "q_net") else SubsetQ(*self.shared, self.subsets)
        )


class ScoreActor(nn.Module):
    """The shared scorer's output plus Gaussian noise, squashed into `TopKAction`'s box."""

    def __init__(self, problem: Problem, scaling: Scaling) -> None:
        super().__init__()
        self.scorer = Scorer(problem, scaling)
        self.offset, self.log_std = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))
        self.n_items = problem.n_items

    def forward(self, obs: Tensor, deterministic: bool = False) -> Tensor:
        mean = self.scorer(obs) + self.offset
        return torch.tanh(
            mean if deterministic else mean + self.log_std.exp() * torch.randn_like(mean)
        )

    def action_log_prob(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        noise = SquashedDiagGaussianDistribution(self.n_items)
        return noise.log_prob_from_params(self.scorer(obs) + self.offset, self.log_std)


class ScoreCritic(Modeless):
    """The `OfferValue` of the offer that scores make, with a gradient for the actor to follow."""

    def __init__(self, problem: Problem, scaling: Scaling) -> None:
        super().__init__()
        self.value = OfferValue(problem, scaling)

    def forward(self, obs: Tensor, actions: Tensor) -> tuple[Tensor]:
        scores = torch.atanh(actions * (1 - 1e-6))
        top = nn.functional.pad(scores, (0, 1)).topk(self.value.capacity + 1).values
        hard = scores > top[:, -1:].relu()
        # The gradient is that of a blurred cut at rank K. Its total is set apart, by the top
        # scores' signs, or bunching the scores about the cut would seem to enlarge the offer.
        cut = top[:, -2:].mean(1, keepdim=True).relu()
        shares = nn.functional.logsigmoid((scores - cut) / BLUR).softmax(1)
        soft = shares * torch.sigmoid(top[:, :-1] / BLUR).sum(1, keepdim=True)
        members = hard + soft - soft.detach()
        return ((self.value(obs) * self.value.describe(members)).sum(1, keepdim=True),)


class ScorePolicy(Modeless, SACPolicy):
    """For `sac`. A linear critic has one best fit, so a twin would add nothing."""

    def __init__(self, *arguments: Any, problem: Problem, scaling: Scaling, use_sde: bool) -> None:
        self.shared = problem, scaling
        super().__init__(*arguments)

    def make_actor(self, features_extractor: Any = None) -> Any:
        return ScoreActor(*self.shared)

    def make_critic(self, features_extractor: Any = None) -> Any:
        return ScoreCritic(*self.shared)
