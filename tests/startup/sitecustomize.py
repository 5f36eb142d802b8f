"""Python runs this as each of the tests' processes starts. It saves them from repeating slow work.

interop gives each profile a kernel cache of its own, so every injected fault would compile the same kernels again, with
the same PoCL. Here they share one. A test that must really compile asks for the fixture `separate_kernel_caches`.

Each fault's variables would also be digested again, which is slow on purpose. The real digests are kept on disk.
"""

import contextlib
import hashlib
import os

shared, given = os.environ.get("INTEROP_TEST_KERNEL_CACHE"), os.environ.get("POCL_CACHE_DIR", "")
if shared and "/interop-driver-caches/" in given and given.endswith("/pocl"):
    os.environ["POCL_CACHE_DIR"] = shared


def remembered_scrypt(*arguments, real=hashlib.scrypt, **settings):
    key = hashlib.sha256(repr((arguments, settings)).encode()).hexdigest()
    link = f"{os.environ['INTEROP_TEST_DIGESTS']}/{key}"  # a link is written whole or not at all
    if not os.path.lexists(link):
        with contextlib.suppress(FileExistsError):
            os.symlink(real(*arguments, **settings).hex(), link)  # noqa: PTH211 (pathlib is slow to import)
    return bytes.fromhex(os.readlink(link))  # noqa: PTH115


if "INTEROP_TEST_DIGESTS" in os.environ:
    hashlib.scrypt = remembered_scrypt
