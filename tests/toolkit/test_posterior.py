import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp, softmax
from scipy.stats import binom, norm, poisson, rankdata

import mnl_gym
from mnl_gym.model.assortment import optimum
from mnl_gym.model.nested import NestedLogit
from mnl_gym.model.rules import make_rules
from mnl_gym.toolkit.posterior import (
    Posterior,
    Prior,
    customers,
    deviations,
    evidence_of,
    marginal_utilities,
    settle,
)
from mnl_gym.toolkit.posterior.crowding import kinds_of
from mnl_gym.toolkit.posterior.fading import merged
from mnl_gym.toolkit.posterior.hits import ODDS, ORDINARY, SIZE, with_hits
from mnl_gym.toolkit.posterior.laplace import expansion
from mnl_gym.toolkit.posterior.rush import VARIANCE, Rush, Turnout
from mnl_gym.toolkit.posterior.scales import ranks_of_skewed, with_trade_offs


def shop(spread, n=12, visits=6000, level=-3.0, jitter=0.0):
    rng = np.random.default_rng(0)
    features = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    effects = spread * rng.normal(size=n)
    offered = rng.random((visits, n)).argsort(axis=1)[:, :3]
    rows = features[offered] + jitter * rng.normal(size=(visits, 3, 3)) * [0, 1, 0]
    utilities = np.pad(rows @ [level, -0.5, 0.3] + effects[offered], ((0, 0), (0, 1)))
    slots = (utilities + rng.gumbel(size=utilities.shape)).argmax(axis=1)
    choices = np.pad(offered, ((0, 0), (0, 1)), constant_values=n)[np.arange(visits), slots]
    log = mnl_gym.ChoiceLog.from_arrays(rows if jitter else features, offered, choices, n_items=n)
    return log, features, offered, slots, effects


def test_mode_and_spread_agree_with_a_dense_laplace_approximation():
    log, features, offered, slots, _ = shop(0.6)
    prior = Prior(features, None, 0.0)
    belief = settle(evidence_of(log), prior, 12)
    items = np.column_stack([features, np.eye(12)])
    rows = np.pad(items[offered], ((0, 0), (0, 1), (0, 0)))
    precision, mean = np.eye(15) / prior.spread, np.pad(prior.mean, (0, 12))
    precision[:3, :3] = prior.precision

    def loss(w):
        u, pull = rows @ w, precision @ (w - mean)
        residuals = softmax(u, axis=1) - np.eye(4)[slots]
        value = logsumexp(u, axis=1).sum() - u[np.arange(len(u)), slots].sum()
        return value + pull @ (w - mean) / 2, np.einsum("ns,nsa->a", residuals, rows) + pull

    mode = minimize(loss, mean, jac=True).x
    np.testing.assert_allclose(np.append(belief.theta, belief.effects), mode, atol=0.01)
    shares = softmax(rows @ mode, axis=1)
    gaps = rows - np.einsum("ns,nsa->na", shares, rows)[:, None]
    covariance = np.linalg.inv(np.einsum("ns,nsa,nsb->ab", shares, gaps, gaps) + precision)
    exact = np.sqrt(np.einsum("ia,ab,ib->i", items, covariance, items))
    np.testing.assert_allclose(deviations(belief.shape, features), exact, rtol=0.2)


@pytest.mark.parametrize("spread", [0.0, 0.4, 1.2])
def test_learns_the_spread_of_the_effects(spread):
    log, features, *_, effects = shop(spread, n=80, visits=20_000, level=-2.0)
    settle(evidence_of(log), prior := Prior(features, None, 0.0), 80)
    assert np.sqrt(prior.spread) == pytest.approx(effects.std(), abs=0.1)


@pytest.mark.parametrize("jitter", [0.0, 0.5])
def test_merging_keeps_the_gradient(jitter):
    log, features, *_ = shop(0.6, jitter=jitter)
    evidence, prior = evidence_of(log), Prior(features, None, 0.0)
    theta, effects = settle(evidence, prior, 12)[:2]
    one_offer = merged(evidence, len(log), theta, effects, prior.moves, 0.0, 0.0)
    whole, pooled = expansion(evidence, theta, effects), expansion(one_offer, theta, effects)
    np.testing.assert_allclose(np.append(*pooled[1:3]), np.append(*whole[1:3]), atol=1e-6)
    np.testing.assert_allclose(pooled[3][0], whole[3][0], rtol=1e-6)


def test_fading_is_a_kalman_step():
    log, features, *_ = shop(0.6, jitter=0.5)
    evidence, prior = evidence_of(log), Prior(features, None, 0.0)
    theta, effects = settle(evidence, prior, 12)[:2]

    def information(blur):
        faded = merged(evidence, len(log), theta, effects, prior.moves, blur, 0.0)
        shared = expansion(faded, theta, effects)[3][0]
        shared = shared + np.tril(shared, -1).T
        return shared[:3, :3] - np.outer(shared[3, :3], shared[3, :3]) / shared[3, 3]

    blur = 1e-3
    expected = np.linalg.inv(information(0.0)) + blur * prior.moves.T @ prior.moves
    np.testing.assert_allclose(np.linalg.inv(information(blur)), expected, rtol=0.05, atol=2e-5)


@pytest.mark.parametrize(
    "turnout", [(50, 9, 5, 0.01), (80, 0, 4, 0.1), (30, 29, 20, 0.02), (900, 200, 10, 1.0)]
)
def test_a_step_of_the_rush_agrees_with_quadrature(turnout):
    visits, sales, expected, doubt = turnout
    sizes, errors = np.ogrid[-3:3:601j, -5:5:1001j]
    steady = norm.pdf(errors, 0, doubt**0.5)
    prior = norm.pdf(sizes, 0, VARIANCE**0.5) * steady
    likelihood = binom.pmf(sales, visits, expit(logit(expected / visits) + sizes + errors))
    odds = np.average(likelihood, weights=prior) / np.average(likelihood[300], weights=steady[0])
    (rush := Rush(log_odds=0.0)).follow(Turnout(*turnout))
    assert rush.log_odds == pytest.approx(np.log(odds), abs=0.02)
    posterior = (prior * likelihood).sum(axis=1)
    assert rush.mean == pytest.approx(np.average(sizes[:, 0], weights=posterior), abs=0.03)


def test_a_rush_is_heeded_only_while_there_is_one():
    rng, rush, sizes = np.random.default_rng(0), Rush(), []
    for size in np.repeat([0.0, 0.8, 0.0], [200, 30, 500]):
        rush.follow(Turnout(50, rng.binomial(50, expit(logit(0.1) + size)), 5.0, 0.0))
        sizes.append(rush.size)
    assert np.mean(sizes[205:230]) == pytest.approx(0.8, abs=0.15)
    assert np.count_nonzero(sizes[:200] + sizes[-200:]) < 40


def test_the_forecasts_own_error_is_no_rush():
    rng = np.random.default_rng(0)
    features, utilities = np.ones((30, 1)), rng.normal(-3.5, 0.6, 30)
    offered = rng.random((60, 30)).argsort(axis=1)[:, :5]
    counts = rng.multinomial(100_000, softmax(np.pad(utilities[offered], ((0, 0), (0, 1))), axis=1))
    seen = customers(
        offered.ravel(), features[offered.ravel()], np.full(60, 5), np.full(60, 5), 0.0
    )
    posterior = Posterior(features, np.ones(30), 0.0)
    posterior.add(seen._replace(bought=1.0 * counts[:, :5].ravel(), visits=np.full(60, 1e5)))
    assert posterior.rush.size == 0
    np.testing.assert_allclose(posterior.theta + posterior.belief.effects, utilities, atol=0.05)


@pytest.mark.parametrize("novelty", [0.8, 0.0, -0.6])
def test_what_new_items_have_in_common_is_learned_and_not_taken_for_their_appeal(novelty):
    rng, features = np.random.default_rng(0), np.ones((20, 1))
    appeal, debuts = rng.normal(-3, 0.3, 20), np.append(np.full(5, -np.inf), 300 * np.arange(1, 16))
    posterior = Posterior(features, np.ones(20), 0.0, forgetting=False, rushes=False)
    while (sales := posterior.sales) < 4_400:
        shown = np.flatnonzero(debuts <= sales)
        utilities = appeal + novelty * np.exp(np.minimum(debuts - sales, 0) / 500)
        counts = rng.multinomial(50, softmax(np.append(utilities[shown], 0)))
        size = np.array([len(shown)])
        seen = customers(shown, features[shown], size, size, 0.0)
        posterior.add(seen._replace(bought=1.0 * counts[:-1], visits=np.full(1, 50.0)))
    theta, effects, _, _ = posterior.belief
    np.testing.assert_allclose(posterior.theta + effects, appeal, atol=0.45)
    unseen = posterior.terms.of(features)[19] @ theta
    assert unseen - posterior.theta[0] == pytest.approx(novelty, abs=0.25)


def test_counts_that_outlast_any_novelty_say_nothing_of_it():
    rng, offered = np.random.default_rng(0), np.arange(40) % 20
    seen = customers(offered, np.ones((40, 1)), np.full(10, 4), np.full(10, 4), 0.0)
    bought = np.where(np.arange(40) < 20, 2_000.0, 1_500.0) + rng.integers(100, size=40)
    posterior = Posterior(np.ones((21, 1)), np.ones(21), 0.0, rushes=False)
    posterior.add(seen._replace(bought=bought, visits=np.full(10, 40_000.0)))
    unseen = posterior.terms.of(np.ones((21, 1)))[20] @ posterior.belief.theta
    assert unseen == pytest.approx(posterior.theta[0], abs=0.01)


def test_only_skewed_features_get_ranks_whatever_their_units():
    rng = np.random.default_rng(0)
    counts = rng.lognormal(3, 1.5, 200).round()
    plain = np.ones(200), rng.normal(size=200), rng.random(200), rng.random(200) < 0.05
    found = ranks_of_skewed(np.column_stack((*plain, counts, 1e9 - 60 * counts)))
    expected = norm.ppf((rankdata(counts) - 0.5) / 200)
    np.testing.assert_allclose(found, [expected, -expected], atol=1e-9)


@pytest.mark.parametrize("outlier", [0.0, 1e3])
def test_trade_offs_widen_only_what_differs_between_related_features(outlier):
    price, gap, other = np.random.default_rng(0).normal(size=(3, 20_000))
    rows = np.column_stack((np.ones(20_000), price, 0.9 * price + 0.19**0.5 * gap, other))
    rows[0, 1:] = outlier
    root = with_trade_offs(np.eye(4), rows)
    slopes = np.array([[1, 0, 0, 0], [0, 1, -1, 0], [0, 1, 1, 0], [0, 0, 0, 1]])
    widened = np.sum((slopes @ root) ** 2, axis=1) / np.sum(slopes**2, axis=1)
    np.testing.assert_allclose(widened, 1.1 / (np.array([1, 0.1, 1.9, 1]) + 0.1), rtol=0.25)


@pytest.mark.parametrize("seed", range(4))
def test_an_item_that_is_vast_in_two_features_breaks_nothing(seed):
    rng = np.random.default_rng(seed)
    features = np.column_stack((np.ones(60), rng.normal(size=(60, 3))))
    features[0, 1:3] = 1e9
    posterior = Posterior(features, np.ones(60), 0.0)
    for _ in range(25):
        items = rng.random((10, 60)).argsort(axis=1)[:, :4].ravel()
        slots = rng.integers(12, size=10)
        posterior.add(customers(items, features[items], np.full(10, 4), slots, 0.0))
    assert np.isfinite(posterior.theta).all()


def test_kinds_are_the_items_that_agree_in_every_flag():
    features = np.array([[1, 3.0, 0, 5], [1, 4, 0, 5], [1, 5, 1, 5], [1, 6, 0, 7], [1, 7, 1, 5]])
    kinds = kinds_of(features)
    assert [np.flatnonzero(kinds == kinds[k]).tolist() for k in (0, 2)] == [[0, 1], [2, 4]]
    assert len(kinds_of(features[:, :2])) == len(kinds_of(np.eye(4))) == 0


@pytest.mark.parametrize(("capacity", "limit"), [(5, None), (24, None), (5, 1), (3, {0: 0, 1: 0})])
def test_marginal_utilities_lead_close_to_a_nested_logits_best_offer(capacity, limit):
    rng, shares = np.random.default_rng(0), []
    for _ in range(40):
        u, r, kinds = rng.normal(-3, 0.7, 24), rng.uniform(10, 40, 24), rng.integers(3, size=24)
        groups = np.arange(24) // 3 if limit else None
        rules, truth = (
            make_rules(24, capacity, rng.random(24) < 0.8, groups, limit),
            NestedLogit(kinds, 0.5),
        )
        offers = (
            optimum(marginal_utilities(u, r, rules, 0.0, kinds, 0.5), r, rules, 0.0, 0.0),
            optimum(u, r, rules, 0.0, 0.0),
            truth.best(u, None, r, rules),
        )
        earned = np.array([truth(offer, u) @ r[offer] for offer in offers])
        shares.append(earned[:2] / earned[2])
    ours, plain = 1 - np.mean(shares, axis=0)
    assert ours < min(0.01, plain / 3)


@pytest.mark.parametrize(("sold", "expected"), [(0, 0.0), (0, 0.2), (1, 0.1), (2, 3.0), (90, 40.0)])
def test_a_hit_adds_the_doubt_that_bayes_rule_leaves_it(sold, expected):
    def loss(effect):
        return effect**2 / (2 * 0.36) - poisson.logpmf(sold, expected * np.exp(effect))

    mode = minimize(loss, [0.0], tol=1e-10).x
    sales = expected * np.exp(mode[0])
    curvature = np.diag([0, sales]), np.array([[0, sales]])
    hit, ordinary = poisson.pmf(sold, expected * np.exp([SIZE * 0.6, mode[0]])) * [ODDS, 1]
    variance = (
        1 / (1 / (ORDINARY * 0.36) + sales) + hit / (hit + ordinary) * (SIZE * 0.6 - mode) ** 2
    )
    assert with_hits(curvature, np.eye(1), 0.36, mode)[2] == pytest.approx(variance, rel=1e-4)
