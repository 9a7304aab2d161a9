"""Each online algorithm again, slowly and from its source's formulas, with theory constants."""

import itertools
import math

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import brentq, minimize

import agents
from mnl_gym.model.rules import at_most, random_offer
from mnl_gym.model.seeds import stream
from tests.model.reference import best_set, gradient, hessian, loss, revenue, ridge_fit, subsets

N, K, D, T, B = 6, 3, 3, 40, 1.5
KAPPA = math.exp(-B) / (1 + K * math.exp(B)) ** 2
EYE = np.eye(D)


def widths(x, matrix):
    return np.sqrt(np.diag(x @ np.linalg.inv(matrix) @ x.T))


def mirror_descent(w, h, shown, slot, eta, centre, shape, radius):
    tilde = h + eta * hessian(shown, w)
    free = w - eta * np.linalg.solve(tilde, gradient(shown, slot, w))

    def offset(mu):
        return np.linalg.solve(tilde + mu * shape, tilde @ (free - centre))

    def excess(mu):
        return math.sqrt(offset(mu) @ shape @ offset(mu)) - radius

    w = centre + offset(brentq(excess, 0, 1e9) if excess(0) > 0 else 0)
    return w, h + hessian(shown, w)


# Each transcription is a coroutine. It yields to get (features, revenues), then yields its offer
# and gets the chosen slot.


def ucb_mnl(radius=None):
    rounds, v = [], EYE
    for t in itertools.count(1):
        x, r = yield
        alpha = radius or math.sqrt(2 * D * math.log(1 + t / D) + 2 * math.log(t)) / (2 * KAPPA)
        offer = best_set(x @ ridge_fit(rounds, EYE)[0] + alpha * widths(x, v), r, K)
        rounds.append((x[offer], (yield offer)))
        v = v + x[offer].T @ x[offer]


def ts_mnl(radius=None):
    rng, rounds, v = stream(0, "agent"), [], EYE
    draws = math.ceil(1 - math.log(K) / math.log(1 - 1 / (4 * math.sqrt(math.e * math.pi))))
    root = math.sqrt(D * math.log(1 + T * K / D) + 4 * math.log(T))
    alpha = radius or root / (2 * KAPPA) + 1 / KAPPA
    while True:
        x, r = yield
        noise = rng.standard_normal((draws, D)) @ np.linalg.inv(np.linalg.cholesky(v))
        samples = ridge_fit(rounds, EYE)[0] + alpha * noise
        offer = best_set((samples @ x.T).max(axis=0), r, K)
        rounds.append((x[offer], (yield offer)))
        v = v + x[offer].T @ x[offer]


def ofu_mnl_plus(radius=None, ridge=None):
    eta = 1 + B + math.log(K + 1) / 2
    lam = ridge or 84 * math.sqrt(2) * D * eta
    w, h = np.zeros(D), lam * EYE
    for t in itertools.count(1):
        x, r = yield
        log = math.log(2 * math.sqrt(1 + 2 * t))
        first = 3 * math.log(1 + (K + 1) * t) + 2 + B
        first *= 17 * lam / 16 + 2 * math.sqrt(lam) * log + 16 * log**2
        second = 7 * math.sqrt(6) / 6 * eta * D * math.log(1 + (t + 1) / (2 * lam))
        beta = radius or math.sqrt(2 * eta * (first + 2 + second) + 4 * lam * B**2)
        offer = best_set(x @ w + beta * widths(x, h), r, K)
        w, h = mirror_descent(w, h, x[offer], (yield offer), eta, np.zeros(D), EYE, B)


def ofu_mnl_plus_plus(
    warm_up=True, radius=None, ridge=None, warm_radius=None, warm_ridge=None, threshold=None
):
    warm_eta = 0.5 + 3 * math.sqrt(2) * B
    warm_lam = warm_ridge or max(12 * math.sqrt(2) * warm_eta * B, 144 * warm_eta * D, 2)
    eta, lam = (1, ridge or 144 * D) if warm_up else (warm_eta, warm_lam)

    def bound(t, eta, lam):
        noise = 2 * eta * math.log(20) + 4 * math.sqrt(6) * eta**2 * D * math.log(t + 2)
        return math.sqrt(noise + 4 * B**2 * lam)

    w, h, warm_w, warm_h = np.zeros(D), lam * EYE, np.zeros(D), warm_lam * EYE
    space = ball = (np.zeros(D), EYE, B)
    for t in itertools.count(1):
        x, r = yield
        limit = threshold or 1 / (6 * math.sqrt(2) * bound(t, warm_eta, warm_lam))
        if warm_up and widths(x, warm_h).max() >= limit:
            offer = [widths(x, warm_h).argmax()]
            slot = yield offer
            warm_w, warm_h = mirror_descent(warm_w, warm_h, x[offer], slot, warm_eta, *ball)
            space = (warm_w, warm_h, warm_radius or bound(t + 1, warm_eta, warm_lam))
        else:
            offer = best_set(x @ w + (radius or bound(t, eta, lam)) * widths(x, h), r, K)
            w, h = mirror_descent(w, h, x[offer], (yield offer), eta, *space)


def random_set(rng):
    return sorted(random_offer(N, at_most(K), rng.bit_generator.random_raw() >> 1))


def mle_ucb(radius=None, ridge=1e-3):
    rng, rounds = stream(0, "agent"), []
    omega = radius or math.sqrt(D * math.log(T * K))
    for _ in range(math.ceil(math.sqrt(T))):
        x, r = yield
        offer = random_set(rng)
        rounds.append((x[offer], (yield offer)))
    theta = pilot = ridge_fit(rounds, ridge * EYE)[0]

    def objective(w):
        slope = ridge * w + sum(gradient(shown, slot, w) for shown, slot in rounds)
        return ridge * w @ w / 2 + sum(loss(shown, slot, w) for shown, slot in rounds), slope

    near = {"type": "ineq", "fun": lambda w: T ** (-1 / 4) - (w - pilot) @ (w - pilot)}
    while True:
        x, r = yield
        theta = minimize(objective, theta, jac=True, constraints=near, tol=1e-12).x
        inverse = np.linalg.inv(ridge * EYE + sum(hessian(shown, theta) for shown, _ in rounds))

        def index(items, x=x, r=r, theta=theta, inverse=inverse):
            norm = np.linalg.eigvals(inverse @ hessian(x[items], theta)).real.max()
            return revenue(x @ theta, r, items) + min(1, omega * math.sqrt(norm))

        offer = random_set(rng)
        while True:
            moves = [s for s in subsets(N, K) if len({*s} - {*offer}) <= 1 >= len({*offer} - {*s})]
            if index(best := max(moves, key=index)) <= index(offer) + 1e-12:
                break
            offer = best
        rounds.append((x[offer], (yield offer)))


def epochs(attractions):
    counts, purchases = np.zeros(N), np.zeros(N)
    for epoch in itertools.count():
        offer, slot = None, 0
        while offer is None or slot < K:
            _, r = yield
            offer = offer or best_set(np.log(attractions(epoch, counts, purchases)), r, K)
            if (slot := (yield offer)) < K:
                purchases[offer[slot]] += 1
        counts[offer] += 1


def epoch_ucb(scale=48):
    def index(epoch, n, bought):
        if n == 0:
            return 1
        c = scale * math.log(math.sqrt(N) * epoch + 1) / n
        return bought / n + math.sqrt(bought / n * c) + c

    return epochs(lambda epoch, *counts: [index(epoch, *c) for c in zip(*counts, strict=True)])


def epoch_ts():
    rng = stream(0, "agent")
    return epochs(lambda _, counts, purchases: 1 / rng.beta(1 + counts, 1 + purchases) - 1)


SHORT_WARM_UP = {"radius": 1, "ridge": 1, "warm_radius": 1, "warm_ridge": 1, "threshold": 0.7}
# Theory radii are so wide that the estimate hardly matters, so most also run with a small one.
CASES = [
    ("ucb-mnl", ucb_mnl, {}),
    ("ucb-mnl", ucb_mnl, {"radius": 1.0}),
    ("ts-mnl", ts_mnl, {}),
    ("ts-mnl", ts_mnl, {"radius": 0.5}),
    ("ofu-mnl+", ofu_mnl_plus, {}),
    ("ofu-mnl+", ofu_mnl_plus, {"radius": 1.0, "ridge": 0.5}),
    ("ofu-mnl++", ofu_mnl_plus_plus, {}),
    ("ofu-mnl++", ofu_mnl_plus_plus, {"warm_up": False}),
    ("ofu-mnl++", ofu_mnl_plus_plus, SHORT_WARM_UP),
    ("mle-ucb", mle_ucb, {}),
    ("mle-ucb", mle_ucb, {"radius": 0.3, "ridge": 1.0}),
    ("epoch-ucb", epoch_ucb, {}),
    ("epoch-ucb", epoch_ucb, {"scale": 0.1}),
    ("epoch-ts", epoch_ts, {}),
]


@pytest.mark.parametrize("changing", [False, True])
@pytest.mark.parametrize(("name", "transcription", "options"), CASES)
def test_picks_what_its_transcription_picks(name, transcription, options, changing):
    rng = np.random.default_rng(0)
    rounds = (T,) if changing and not name.startswith("epoch") else ()
    # A radius of 1/κ would make utilities so far apart that revenues tie to the last bit.
    size = 0.05 if name in ("ucb-mnl", "ts-mnl") and not options else 1 / math.sqrt(D)
    env = gym.make(
        "ContextualMNL-v0" if rounds else "LinearMNL-v0",
        features=rng.uniform(-size, size, (*rounds, N, D)),  # unequal norms avoid ties
        revenues=rng.uniform(0.5, 1, (*rounds, N)),
        capacity=K,
        horizon=T,
        theta_norm=B,
        feature_bound=1,
        revenue_bound=1,
    )
    exact = {"refit": "every"} if name in ("ucb-mnl", "ts-mnl", "mle-ucb") else {}
    agent = agents.make(name, env, constants="theory", **options, **exact)
    slow = transcription(**options)
    next(slow)
    obs, _ = env.reset(seed=int(changing))
    for t in range(T):
        expected = slow.send((obs["features"], obs["revenues"]))
        obs = env.step(agent.act(obs))[0]
        assert [i for i in obs["offered"] if i < N] == list(expected), f"round {t}"
        agent.update(obs)
        slow.send(obs["chosen_slot"])


def test_ts_mnl_theory_constants_are_optimistic_as_often_as_claimed():
    """The source's lemma: a round is optimistic with probability at least 1 / (4 √(eπ))."""
    env = gym.make("LinearMNL-v0", n_items=N, capacity=K, dim=D, theta_norm=B, horizon=300)
    agent, engine = agents.make("ts-mnl", env, constants="theory"), env.unwrapped
    rng, obs, optimistic = np.random.default_rng(0), env.reset(seed=0)[0], []
    for _ in range(300):
        obs = env.step(agent.act(obs))[0]
        agent.update(obs)
        c, estimate = agent.constants, agent.estimate
        covariance = c.radius**2 * np.linalg.inv(estimate.ridge + estimate.gram)
        u = (rng.multivariate_normal(estimate.theta, covariance, c.draws) @ engine.features.T).max(
            0
        )
        hoped = revenue(u, engine.revenues, best_set(u, engine.revenues, K))
        optimistic.append(hoped > engine.best_revenue)
    assert np.mean(optimistic) >= 1 / (4 * math.sqrt(math.e * math.pi))
