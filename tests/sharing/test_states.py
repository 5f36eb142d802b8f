"""Any order of a bridge's operations gives the contents of a plain model, or a UsageError that changes nothing."""

import contextlib

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, rule, run_state_machine_as_test

import interop
from tests.sharing.test_contract import bridge  # noqa: F401 (each transport and display)

BYTES = 16


class Objects(RuleBasedStateMachine):
    made = Bundle("made")

    def __init__(self, bridge):  # noqa: F811
        super().__init__()
        self.bridge, self.blocks = bridge, []
        self.contents, self.handles = {}, {}  # contents: of the open ones

    def is_acquired(self, shared):
        return any(shared in objects for _, objects in self.blocks)

    def refused_unless(self, allowed):
        return contextlib.nullcontext() if allowed else pytest.raises(interop.UsageError)

    def is_free(self, shared):
        return shared in self.contents and not self.is_acquired(shared)

    @rule(
        target=made,
        kind=st.sampled_from(["buffer", "texture", "share"]),
        access=st.sampled_from(["read", "write", "read-write"]),
    )
    def make(self, kind, access):
        given = {"buffer": BYTES, "texture": (2, 2)}.get(kind) or self.bridge.gl.buffer(bytes(BYTES))
        shared = getattr(self.bridge, kind)(given, access=access)
        self.contents[shared], self.handles[shared] = bytes(BYTES), shared.cl
        return shared

    @rule(shared=made, data=st.binary(min_size=BYTES, max_size=BYTES))
    def write_in_gl(self, shared, data):
        with self.refused_unless(self.is_free(shared)):
            shared.gl.write(data)
            self.contents[shared] = data

    @rule(shared=made)
    def read_in_gl(self, shared):
        with self.refused_unless(self.is_free(shared)):
            assert shared.gl.read() == self.contents[shared]

    @rule(objects=st.lists(made, min_size=1, max_size=3), change=st.integers(0, 255))
    def acquire_and_work(self, objects, change):
        with self.refused_unless(all(map(self.is_free, objects)) and len(set(objects)) == len(objects)):
            block = contextlib.ExitStack()
            block.enter_context(self.bridge.acquire(*objects))
            self.blocks.append((block, objects))
            for shared in objects:
                self.work_in_opencl(shared, change)

    def work_in_opencl(self, shared, change):
        assert shared.cl is self.handles[shared]
        extent = {"origin": (0, 0), "region": (2, 2)} if isinstance(shared, interop.SharedTexture) else {}
        data = np.empty(BYTES, np.uint8)
        cl.enqueue_copy(self.bridge.queue, data, shared.cl, **extent)
        assert data.tobytes() == self.contents[shared]
        if shared.access != "read":
            cl.enqueue_copy(self.bridge.queue, shared.cl, data ^ change, **extent)
            self.contents[shared] = (data ^ change).tobytes()

    @rule()
    def release(self):
        if self.blocks:
            self.blocks.pop()[0].close()

    @rule(shared=made)
    def close(self, shared):
        with self.refused_unless(not self.is_acquired(shared)):
            shared.close()
            self.contents.pop(shared, None)

    def teardown(self):
        while self.blocks:
            self.release()
        for shared, expected in self.contents.items():
            assert shared.gl.read() == expected
            shared.close()


def test_any_order_of_operations(bridge):  # noqa: F811
    run_state_machine_as_test(
        lambda: Objects(bridge), settings=settings(max_examples=25, stateful_step_count=30)
    )
