import pytest

from interop.gate.verify.messages import Setup
from interop.sharing.cl import devices


@pytest.fixture(scope="session")
def setup():
    """What a survey finds on any machine, which spares making one."""
    return Setup(
        device_index=devices.all_devices().index(devices.candidates(None)[0]),
        max_allocation_bytes=2**24,
        free_host_bytes=2**30,
        displays={"copy": "egl"},
        texture_transports=["copy"],
        best_transport="copy",
        best_texture_transport="copy",
    )
