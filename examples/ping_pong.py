"""Heat spreads along a ring. Two shared buffers swap roles, and pyopencl.array does the arithmetic.

python ping_pong.py
"""

from pathlib import Path

import numpy as np
import pyopencl.array

import interop

COUNT, STEPS = 1024, 200

with interop.Bridge.headless() as bridge:
    spread = bridge.program(Path(__file__).with_suffix(".cl")).spread
    buffers = [bridge.buffer(COUNT * 4), bridge.buffer(COUNT * 4)]
    # `.cl` never changes, so the arrays are made once. Their contents are OpenCL's only inside `acquire`.
    arrays = [pyopencl.array.Array(bridge.queue, COUNT, np.float32, data=buffer.cl) for buffer in buffers]

    buffers[0].gl.write(np.float32([100]), offset=COUNT // 2 * 4)  # GL lights one spot

    with bridge.acquire(*buffers):  # one hand-over for many kernels
        for _ in range(STEPS):
            spread(bridge.queue, (COUNT,), None, arrays[0].data, arrays[1].data)
            arrays[1] *= np.float32(0.999)  # a little heat escapes
            arrays.reverse()
            buffers.reverse()

    heat = np.frombuffer(buffers[0].gl.read(), np.float32)  # and GL sees the result
    print(
        f"transport {bridge.transport}: {heat.sum():.2f} of 100 left, at most {heat.max():.2f} in one place"
    )
