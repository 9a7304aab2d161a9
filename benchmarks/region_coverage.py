"""Coverage and width of the five confidence regions, and Algorithm 1's bounds: docs/confidence.md.

python benchmarks/region_coverage.py
"""

import numpy as np
from counts import counted_log

from mnl_gym import best_assortment, confidence, model

OFFERS = 120
VISITS = (1, 10, 100, 50_000)

#: Each region, and the number of logs that it meets.
REGIONS = {
    "tuned, all items": (confidence.tuned_interval, 1_000),
    "tuned, each item": (lambda log: confidence.tuned_interval(log, n_bounds=2), 1_000),
    "theorem1": (confidence.theorem1_interval, 100),
    "kappa": (lambda log: confidence.kappa_interval(log, theta_bound=1), 100),
    "gradient set": (lambda log: confidence.gradient_set(log, theta_bound=1), 100),
    "mirror": (lambda log: confidence.mirror_ellipsoid(log, theta_bound=1), 100),
}


def coverage(visits: int) -> None:
    logs = [counted_log(seed, visits) for seed in range(1_000)]
    for name, (build, count) in REGIONS.items():
        if name == "mirror":  # it takes a step for each customer
            count = min(count, 20_000_000 // (OFFERS * visits))
        covered, widths, burnt_in = [], [], []
        for log, theta in logs[:count]:
            region, truth = build(log), log.features @ theta
            low, high = region.interval(log.features)
            inside = (low <= truth) & (truth <= high)
            if hasattr(region, "contains"):
                inside &= region.contains(theta)
            covered.append(inside.mean() if name == "tuned, each item" else inside.all())
            widths.append(high - low)
            if hasattr(region, "burn_in"):
                burnt_in.append(region.burn_in.met)
        print(
            f"n={OFFERS * visits:<9,} {name:17} logs {count:<5} "
            f"coverage {np.mean(covered):.3f} ± {np.std(covered, ddof=1) / count**0.5:.3f}  "
            f"median width {np.median(widths):<8.3g}"
            + (f" burn-in met {np.mean(burnt_in):.0%}" if burnt_in else "")
        )


def theorem2(visits: int, count: int = 200) -> None:
    gaps, bounds, corollary, proposition = [], [], [], []
    for log, theta in (counted_log(seed, visits) for seed in range(count)):
        region, x, r = confidence.theorem1_interval(log), log.features, log.revenues
        if not region.burn_in.met:
            continue
        best, offer = (best_assortment(u, r, 3) for u in (x @ theta, region.lower(x)))
        earned = [model.expected_revenue(x[s] @ theta, r[s]) for s in (best, offer)]
        hessian = model.derivatives(log.data, theta)[2]
        variances = np.diag(x[best] @ np.linalg.solve(hessian, x[best].T))
        gaps.append(earned[0] - earned[1])
        bounds.append(36 * model.item_coverage(x[best], theta, hessian) + 36 * variances.max())
        corollary.append(model.gap_bound(log, theta, 3))
        coverage = model.item_coverage(x[best], theta, hessian)
        proposition.append(model.coverage_bound(log, theta, 3) / coverage)
    print(
        f"Theorem 2 on the {len(gaps)} of {count} logs that meet the burn-in: "
        f"mean gap {np.mean(gaps):.5f}, mean bound {np.mean(bounds):.4f}, "
        f"largest gap over bound {np.max(np.divide(gaps, bounds)):.2f}"
    )
    print(
        f"Proposition 1 is {min(proposition):.1f} to {max(proposition):.1f} times the coverage. "
        f"Corollary 1, with no constant: mean {np.mean(corollary):.4f}, "
        f"largest gap over bound {np.max(np.divide(gaps, corollary)):.2f}"
    )


if __name__ == "__main__":
    for each in VISITS:
        coverage(each)
    theorem2(VISITS[-1])
