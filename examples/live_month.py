"""A month of a shop that keeps learning, with simulated visitors.

Each night the day's outcomes are recorded and the seller is saved. Each morning it is loaded.
"""

import tempfile
from pathlib import Path

import numpy as np

import mnl_gym

data = Path(__file__).parent / "data"
columns = {"item": "product", "features": "price + roast + organic", "revenue": "price"}
log = mnl_gym.read_log(data / "simulated_shop.csv", situation="visit", chosen="bought", **columns)
catalog = data / "simulated_catalog.csv"
labels = [line.split(",")[0] for line in catalog.read_text().splitlines()[1:]]

# The visitors. Each product is in stock nine times in ten.
shop = mnl_gym.simulator(
    mnl_gym.fit(log), catalog=catalog, capacity=4, available=0.9, horizon=28 * 200
)
obs, _ = shop.reset(seed=0)

with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "shop.seller")
    mnl_gym.Seller(catalog, capacity=4, **columns).save(file)  # log=log would give it a head start
    for week in range(1, 5):
        earned = lost = 0.0
        for _ in range(7):
            seller, outcomes = mnl_gym.Seller.load(file), {}
            for _ in range(200):
                offer = seller.offer(available=np.compress(obs["available"], labels))
                obs, *_, info = shop.step([labels.index(label) for label in offer.items])
                outcomes[offer.id] = [*labels, None][obs["choice"]]
                earned, lost = earned + info["expected_revenue"], lost + info["regret"]
            for offer_id, bought in outcomes.items():
                seller.record(offer_id, bought)
            seller.save(file)
        print(f"Week {week}: lost {lost / (earned + lost):.1%} of the best revenue")

print("\n" + mnl_gym.recommend(seller.log, capacity=4).summary())
