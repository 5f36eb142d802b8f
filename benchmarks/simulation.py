"""The gate's error rates, on seeded simulated data with the noise measured on shared cores, and heavy tails.

python benchmarks/simulation.py [TRIALS]
"""

import collections
import math
import sys

import numpy as np

from interop.analysis import verdicts
from interop.results.outcomes import Verdict

PAIR_NOISE, PROCESS_NOISE, DRIFT = 0.05, 0.09, 0.1  # standard deviations of log FPS


def noise(random, deviation, count):
    """Student's t with three degrees of freedom: outliers are common."""
    return random.standard_t(3, count) * deviation / math.sqrt(3)


def live(random, change_percent, threshold_percent, scenes, pairs):
    rule, found = verdicts.Rule(threshold_percent, verdicts.LIVE_LOOKS, scenes), []
    for _ in range(scenes):
        log_ratios = math.log1p(change_percent / 100) + noise(random, PAIR_NOISE, pairs)
        for count in [each for each in verdicts.early_looks(pairs) if each < pairs] + [pairs]:
            estimate = verdicts.paired(log_ratios[:count])
            verdict = rule.verdict(estimate)
            if verdicts.is_settled(verdict, verdicts.percent(estimate.mean), threshold_percent):
                break
        found.append(verdict)
    return Verdict.worst(found)


def stored(random, change_percent, threshold_percent, scenes, processes):
    """Half of the drift's variance is common to the scenes."""
    rule, found = verdicts.Rule(threshold_percent, 1, scenes), []
    common = noise(random, DRIFT / math.sqrt(2), 1)
    for own in noise(random, DRIFT / math.sqrt(2), scenes):
        before = noise(random, PROCESS_NOISE, processes)
        after = noise(random, PROCESS_NOISE, processes) + math.log1p(change_percent / 100) + common + own
        found.append(rule.verdict(verdicts.apart([before], [after], DRIFT)))
    return Verdict.worst(found)


def shares(method, trials, *arguments):
    random = np.random.default_rng(1)
    counts = collections.Counter(method(random, *arguments) for _ in range(trials))
    return {verdict: counts[verdict] / trials for verdict in Verdict if verdict != Verdict.BROKEN}


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    for method, *arguments in [
        (live, 0, 5, 1, 24),
        (live, 0, 10, 5, 9),
        (stored, 0, 35, 5, 5),
        (live, -15, 5, 1, 24),
        (stored, -55, 35, 5, 5),
    ]:
        found = shares(method, trials, *arguments)
        case = "{} change {}%, threshold {}%, {} scenes, {} samples each".format(method.__name__, *arguments)
        print(f"{case}: " + ", ".join(f"{verdict} {share:.2%}" for verdict, share in found.items()))
