"""Reading the number that a program prints."""

import pytest

from interop.errors import UsageError
from interop.gate.targets.program import metric

SPEED = r"Speed.*: +([\d.]+) MH/s"


@pytest.mark.parametrize(
    ("pattern", "output", "expected"),
    [
        (SPEED, "Speed.#1.........:   152.3 MH/s (53.11ms) @ Accel:512", 152.3e6),
        (SPEED, "Speed.#1: 76102.5 kH/s", 76.1025e6),
        (SPEED, "Speed.#1: 1.25 GH/s", 1.25e9),
        (r"Speed: ([\d.]+)", "Speed: 950 kH/s", 950e3),
        (r"([\d.]+) MiB/s", "2 GiB/s", 2**31),
        (r"took ([\d.]+) ms", "took 1.5 s", 1.5),
        (r"took ([\d.]+)", "took 250us", 250e-6),
        (r"Score: ([\d.]+)", "Score: 1,234,567.5", 1234567.5),
        (r"Score: (\d+)", "Score: 1'234", 1234),
        (r"Score: (\d+)", "Score: 1\u202f234", 1234),
        (r"Score: ([\d ]+)", "Score: 1 234 567", 1234567),
        (r"Score: (\S+)", "Score: 1.234,5", 1234.5),
        (r"Score: (\S+)", "Score: 12,5", 12.5),
        (r"Score: ([\d.]+)", "Score: 1.5e+03", 1500),
        (r"Score: ([\d.]+)", "Score: 12.", 12),
        (r"Score: (\d+)", "Score: 0.53", 0.53),
        (r"Score: (\S+)", "Score: .5", 0.5),
        (r"Score:.*([\d.]+) fps", "Score: 123.4 fps", 123.4),
        (r"Score:\D*(\d+)", "Score: -12", -12),
        (r"run-(\d+)", "run-12", 12),
        (r"^blur,\d+,(\d+)", "blur,12,345", 345),
        (r"^blur,(\d+),", "blur,12,345", 12),
        (r"Score: \d+", "Score: 17", 17),
        (r"(Score|Rate): (\d+(\.\d+)?)", "Rate: 17.5", 17.5),
        (r"^Score: (\d+)$", "\x1b]0;title\x07\x1b[1;32mScore:\x1b[0m \x1b[1m17\x1b(B\x1b[m\r\n", 17),
        (r"^Score: (\d+)", "Score: 1\rScore: 2\r\x1b[2KScore: 3\ndone", 3),
    ],
)
def test_the_whole_number_is_read_in_any_unit(pattern, output, expected):
    reading = metric.read(pattern, output)
    assert float(reading.number) * reading.scale == pytest.approx(expected)


@pytest.mark.parametrize(
    ("pattern", "output", "numbers"),
    [
        (r"Speed.#1: \d+", "Speed.#1: 5", 2),
        (r"real (\S+)", "real 1:02.5", 2),
        (r"Score: (\S+)", "Score: nan", 0),
    ],
)
def test_a_match_must_hold_one_number(pattern, output, numbers):
    with pytest.raises(metric.UnclearError) as raised:
        metric.read(pattern, output)
    assert raised.value.numbers == numbers


def test_another_quantity_is_no_match():
    assert metric.read(SPEED, "Speed.#1: 12 MB/s") is None


@pytest.mark.parametrize("pattern", ["", r"([\d.]*)", r"Score: (\d+", "a{99999999999}"])
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(UsageError, match="--metric"):
        metric.require_valid(pattern, "--metric")


@pytest.mark.parametrize(
    ("output", "is_time"),
    [
        *(
            (line, True)
            for line in ("Elapsed: 12", "Runtime (s) = 12", '"total_ms": 12', "in 12 milliseconds")
        ),
        *(
            (line, False)
            for line in ("Frames per second: 12", "ops/ms: 12", "items: 12", "Real time: 12 fps")
        ),
    ],
)
def test_a_time_is_known_by_its_unit_or_its_label(output, is_time):
    assert metric.read(r"(\d+)", output).is_time == is_time
