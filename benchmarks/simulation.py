"""The gate's error rates: its own judgement of FPS and all other metrics, on seeded samples like those of shared cores.

python benchmarks/simulation.py [TRIALS [PART OF A CASE'S NAME]]
"""

import collections
import concurrent.futures
import datetime
import functools
import math
import sys

import numpy as np
from msgspec.structs import replace

from interop.gate.analysis import scene, verdicts
from interop.gate.analysis.criteria import DEFAULT_CRITERIA, Criteria, MetricName
from interop.gate.results import frames
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Environment, Machine, Measurement, Run, Sample, Workload

# Standard deviations of logs.
PAIR_NOISE, PROCESS_NOISE, DRIFT, FRAME_NOISE = 0.05, 0.09, 0.1, 0.1
START_NOISE, BUILD_NOISE, MEMORY_NOISE = 0.1, 0.1, 0.01

FRAME_MS, FRAMES, FIRST_SAMPLE_FRAMES = 10, 50, 150
STALL_SHARE, SHORTEST_STALL_MS = 0.01, 4  # of the frames, on a machine that now and then takes a core away
LIMITED = Criteria(
    {MetricName.LOW_1: 50, MetricName.FIRST_FRAME: 50, MetricName.BUILD: 50, MetricName.MEMORY: 20}
)
NO_DRIFT = np.zeros(3)


def noise(random, deviation, count=None):
    """Return noise from Student's t with three degrees of freedom, in which outliers are common."""
    return random.standard_t(3, count) * deviation / math.sqrt(3)


def sample(random, index, log_fps, criteria, hitch_ms=0, drifts=NO_DRIFT):
    """Stalls come in bursts, since side process has a rate of its own, and their lengths follow Pareto's law."""
    count = FIRST_SAMPLE_FRAMES if index == 0 else FRAMES
    frame_ms = np.exp(random.normal(0, FRAME_NOISE, count))
    stalled = random.random(count) < random.exponential(STALL_SHARE)
    frame_ms[stalled] += SHORTEST_STALL_MS / FRAME_MS * (1 + random.pareto(2, stalled.sum()))
    frame_ms[FRAMES // 2 :: FRAMES] += hitch_ms / FRAME_MS
    frame_ms *= FRAME_MS / math.exp(log_fps) / frame_ms.mean()
    start, build, memory = np.exp(
        drifts + noise(random, np.array([START_NOISE, BUILD_NOISE, MEMORY_NOISE]), 3)
    )
    if index == 0 or (MetricName.BUILD in criteria.limits_percent and index % 2 == 0):
        costs = {"cold_build_ms": 2000 * build}
    else:
        costs = {"start_ms": 300 * start, "memory_bytes": round(3e8 * memory)}
    return Sample(count, frame_ms.sum() / 1000, frame_ms=frame_ms.tolist(), **costs)


def measured(samples):
    return Measurement("scene", "", Workload("scene"), summary=frames.summary(samples), samples=samples)


def live(random, change_percent, threshold_percent, scenes, pairs, criteria, hitch_ms=0):
    found = []
    for _ in range(scenes):
        before, after = [], []
        for index in range(pairs):
            log_fps = noise(random, PROCESS_NOISE)
            change = math.log1p(change_percent / 100) + noise(random, PAIR_NOISE)
            before.append(sample(random, index, log_fps, criteria))
            later = sample(random, index, log_fps + change, criteria, hitch_ms)
            after.append(replace(later, pair_error=frames.pair_error(before[-1], later)))
            if len(after) in [*verdicts.early_looks(pairs), pairs]:
                judged = scene.judge_pairs(
                    measured(before), measured(after), Environment(), threshold_percent, scenes, criteria
                )
                if judged.is_settled:
                    break
        found.append(judged.verdict)
    return Verdict.worst(found)


def stored(random, change_percent, threshold_percent, scenes, processes, criteria):
    """Half of the drift's variance is common to the scenes. Start-up drifts with FPS, and as much again by itself."""
    run = Run(id="", created=datetime.datetime.now(datetime.UTC), label="", machine=Machine("", 2))
    found, common = [], noise(random, DRIFT / math.sqrt(2))
    for own in noise(random, DRIFT / math.sqrt(2), scenes):
        drift = common + own
        drifts = noise(random, np.array([DRIFT, DRIFT, MEMORY_NOISE]), 3) - [drift, drift, 0]
        before, after = [], []
        for index in range(processes):
            log_fps = noise(random, PROCESS_NOISE) + math.log1p(change_percent / 100) + drift
            before.append(sample(random, index, noise(random, PROCESS_NOISE), criteria))
            after.append(sample(random, index, log_fps, criteria, drifts=drifts))
        sides = [[(run, measured(side))] for side in (before, after)]
        found.append(scene.judge(*sides, threshold_percent, scenes, criteria=criteria).verdict)
    return Verdict.worst(found)


CASES = {
    "live, one scene, no change": (live, 0, 5, 1, 24, DEFAULT_CRITERIA),
    "live, five scenes, no change": (live, 0, 10, 5, 9, DEFAULT_CRITERIA),
    "live, five scenes, no change, four limits": (live, 0, 10, 5, 9, LIMITED),
    "stored, five scenes, no change": (stored, 0, 35, 5, 5, DEFAULT_CRITERIA),
    "stored, five scenes, no change, four limits": (stored, 0, 35, 5, 5, LIMITED),
    "live, one scene, 15% slower": (live, -15, 5, 1, 24, DEFAULT_CRITERIA),
    "live, one scene, a hitch of 80 ms in 50 frames, the same mean": (
        live,
        0,
        5,
        1,
        24,
        DEFAULT_CRITERIA,
        80,
    ),
    "stored, five scenes, 55% slower": (stored, -55, 35, 5, 5, DEFAULT_CRITERIA),
}


def trial(case, seed):
    method, *arguments = CASES[case]
    return method(np.random.default_rng(seed), *arguments)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    wanted = [case for case in CASES if " ".join(sys.argv[2:]) in case]
    with concurrent.futures.ProcessPoolExecutor() as pool:
        for case in wanted:
            counts = collections.Counter(
                pool.map(functools.partial(trial, case), range(trials), chunksize=50)
            )
            shares = ", ".join(f"{verdict} {counts[verdict] / trials:.2%}" for verdict in Verdict)
            print(f"{case}: {shares}", flush=True)
