"""Three kernels in three programs. Only `crowded` needs many registers."""

from pathlib import Path

import numpy as np
import pyopencl as cl

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
count = 2**20 if queue.device.type & cl.device_type.GPU else 2**12
source = Path(__file__).with_suffix(".cl").read_text()
values = np.random.default_rng(1).random(count, np.float32)
for name, live in (("lean", 4), ("crowded", 40), ("modest", 8)):
    text = source.replace("NAME", name).replace("LIVE", str(live))
    (kernel,) = cl.Program(queue.context, text).build().all_kernels()
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    for _ in range(20):
        kernel(queue, (count,), (128,), buffer)
        queue.finish()
