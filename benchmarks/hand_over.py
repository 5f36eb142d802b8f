"""What `Bridge.acquire` adds to a hand-over, beyond the driver's own calls.

    python benchmarks/hand_over.py

The bare hand-over makes the same calls with every argument prepared. The two alternate, and medians are shown.
"""

import ctypes
import statistics
import time

import interop
from interop.sharing.bridge import TRANSPORTS
from interop.sharing.cl import loader

ROUNDS = 3000


def bare_hand_over(bridge, shared, work=tuple):
    gl_finish, cl_finish, calls = bridge.gl.finish, bridge.queue.finish, [lambda *arguments: None] * 2
    if bridge.transport == "gl-sharing":
        calls = [loader.function(f"clEnqueue{verb}GLObjects") for verb in ("Acquire", "Release")]
    elif bridge.transport == "external-memory":
        names = [f"clEnqueue{verb}ExternalMemObjectsKHR" for verb in ("Acquire", "Release")]
        calls = [loader.extension(bridge.device.platform, name) for name in names]
    arguments = bridge.queue.int_ptr, 1, (ctypes.c_void_p * 1)(shared.cl.int_ptr), 0, None, None
    acquire, release = calls

    def bare():
        gl_finish()
        acquire(*arguments)
        work()
        release(*arguments)
        cl_finish()

    return bare


def microseconds(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1e6


def measure(bridge):
    shared = bridge.buffer(2**20)

    def bridged():
        with bridge.acquire(shared):
            pass

    bare = bare_hand_over(bridge, shared)
    pairs = [(microseconds(bare), microseconds(bridged)) for _ in range(ROUNDS)]
    alone, whole = (statistics.median(column) for column in zip(*pairs, strict=True))
    print(f"| {bridge.transport} | {alone:.1f} | {whole:.1f} | {whole - alone:.1f} |")


def each_bridge():
    for name in list(TRANSPORTS)[:-1]:  # a copy has no bare form
        try:
            bridge = interop.Bridge.headless(transport=name)
        except interop.MachineError:
            continue
        with bridge:
            yield bridge


def main():
    print("| Transport | Driver's calls, µs | Bridge.acquire, µs | Added, µs |")
    for bridge in each_bridge():
        measure(bridge)


if __name__ == "__main__":
    main()
