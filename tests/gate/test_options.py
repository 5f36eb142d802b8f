import queue

from interop.gate.options import Log


def test_a_long_silence_gets_a_note_until_the_block_ends():
    notes = queue.SimpleQueue()
    with Log(notes.put, warn=print).never_silent(silence_seconds=0.01) as log:
        assert notes.get(timeout=60).startswith("Still measuring, after ")
    log.note("the last")
    assert [notes.get() for _ in range(notes.qsize())][-1] == "the last"
