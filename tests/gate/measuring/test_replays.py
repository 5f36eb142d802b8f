"""Which kernels get more samples, on a made-up machine with seeded noise."""

import collections
import contextlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from interop.gate.analysis import kernels
from interop.gate.measuring import replays
from interop.gate.results.kernels import Kernel, KernelSample, Replayed
from tests.runs import ON_CPU, scene

BUDGET_SECONDS, SAMPLE_SECONDS, THRESHOLD_PERCENT = 60, 0.4, 10


def replayed(monkeypatch, truth, seed=1):
    """`truth` has each kernel's ms before and after, and its noise. Return the verdicts and the counts of pairs."""
    random, clock = np.random.default_rng(seed), SimpleNamespace(seconds=0)

    def sample(replayers, folder, is_on_gpu):
        clock.seconds += SAMPLE_SECONDS
        *sides_ms, noise = truth[folder.name]
        return [KernelSample(sides_ms[side.place] * random.lognormal(0, noise)) for side in replayers]

    class Side:
        environment = ON_CPU

        def __init__(self, place):
            self.place = place

        def replayer(self):
            return contextlib.nullcontext(self)

    monkeypatch.setattr(replays, "_sample", sample)
    monkeypatch.setattr(replays, "_empty_launch_ms", lambda *_: 0)
    monkeypatch.setattr(replays, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    records = [Kernel(name, name, 10, capture=name, result=Replayed.SAME) for name in truth]
    plan = replays.Plan(SimpleNamespace(threshold_percent=THRESHOLD_PERCENT), (), BUDGET_SECONDS, 1)
    folders = {name: Path(name) for name in truth}
    old, new = replays._timed([Side(0), Side(1)], [scene(kernels=records)] * 2, folders, plan)
    found = kernels.judge_pairs(old, new, ON_CPU, THRESHOLD_PERCENT, 1)
    verdicts = [objection.verdict for objection in found.objections()]
    return verdicts, {kernel.name: len(kernel.samples) for kernel in new.kernels}


def test_a_large_loss_ends_at_the_first_look_and_small_kernels_are_only_screened(monkeypatch):
    truth = {"steady": (50, 50, 0.01), "grown": (0.2, 30, 0.01), "small": (0.2, 0.2, 0.5)}
    assert replayed(monkeypatch, truth) == (["regressed"], {"steady": 4, "grown": 4, "small": 2})


def test_only_the_doubtful_kernel_gets_more_pairs(monkeypatch):
    verdicts, counts = replayed(monkeypatch, {"steady": (10, 10, 0.01), "noisy": (10, 13, 0.12)})
    assert (verdicts, counts["steady"]) == (["regressed"], 4)
    assert counts["noisy"] > 4


@pytest.mark.slow
def test_healthy_kernels_pass_and_never_regress(monkeypatch):
    truth = {f"large{number}": (10, 10, 0.1) for number in range(5)}
    truth |= {f"small{number}": (0.2, 0.2, 0.5) for number in range(5)}
    counts = collections.Counter(tuple(replayed(monkeypatch, truth, seed)[0]) for seed in range(30))
    assert counts[()] >= 28
    assert set(counts) <= {(), ("inconclusive",)}


def test_a_larger_loss_in_doubt_is_settled_though_another_kernel_has_regressed(monkeypatch):
    _, pairs = replayed(monkeypatch, {"clear": (50, 65, 0.005), "noisy": (10, 20, 0.3)})
    assert pairs["clear"] == 4 < pairs["noisy"]
