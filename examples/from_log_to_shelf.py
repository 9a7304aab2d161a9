"""From a shop's log to a checked model, a recommended shelf and a simulator.

The log is simulated, by data/make_simulated_shop.py.
"""

from pathlib import Path

import agents
import mnl_gym

data = Path(__file__).parent / "data"
log = mnl_gym.read_log(
    data / "simulated_shop.csv",
    situation="visit",
    item="product",
    chosen="bought",
    features="price + roast + organic",
    revenue="price",
    propensity="chance",
)
fit = mnl_gym.fit(log)
print(fit.summary(), end="\n\n")
print(fit.check().summary(), end="\n\n")

train, test = log.split(0.2, seed=0)
print(f"Held-out log-likelihood: {mnl_gym.fit(train).score(test):.1f}", end="\n\n")

best = mnl_gym.recommend(
    log,
    capacity=4,
    catalog=data / "simulated_catalog.csv",
    catalog_revenue="margin",
    must_include=["house"],
    at_most={"roast": 2},
)
print(best.summary(), end="\n\n")

print(mnl_gym.evaluate(log, ["breakfast", "sumatra", "ethiopia"]).summary(), end="\n\n")

shop = mnl_gym.simulator(fit, capacity=4, horizon=2000)
regret = mnl_gym.run(shop, agents.make("adaptive", shop)).regret.sum()
print(f"Learning this shop online would cost {regret:.0f} over 2,000 visits.")
