"""Python runs this as each of the tests' processes starts. It lets all driver profiles share PoCL's kernel cache.

interop gives each profile a cache of its own, so every injected fault would compile the same kernels again, with the
same PoCL. A test that must really compile asks for the fixture `separate_kernel_caches`.
"""

import os

shared, given = os.environ.get("INTEROP_TEST_KERNEL_CACHE"), os.environ.get("POCL_CACHE_DIR", "")
if shared and "/interop-driver-caches/" in given and given.endswith("/pocl"):
    os.environ["POCL_CACHE_DIR"] = shared
