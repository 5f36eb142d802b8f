import math

from interop.gate.measuring import experiments, phases


def inspection_of(target, drivers):
    """Return the inspection of the target's last phase. A failure is raised, and not repeated."""
    *_, last = phases.of(target, drivers, math.inf, threshold_percent=5, note=print)
    return experiments.inspect(last.target, drivers, math.inf)
