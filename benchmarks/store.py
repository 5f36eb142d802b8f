"""How long `import` and `history` take on large inputs, which are made up here.

python benchmarks/store.py [RUN.json]    with a real run, also a store of 10,000 copies of it
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PRESENTMON = (
    "Application,ProcessID,SwapChainAddress,Runtime,SyncInterval,PresentFlags,Dropped,TimeInSeconds,msInPresentAPI,"
    "msBetweenPresents,AllowsTearing,PresentMode,msUntilRenderComplete,msUntilDisplayed,msBetweenDisplayChange\n"
)
random = np.random.default_rng(0)


def timed(what, *arguments):
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "interop", *map(str, arguments)], stdout=subprocess.DEVNULL, check=True
    )
    print(f"{what}: {time.perf_counter() - started:.1f} s", flush=True)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    rows = (
        f"game.exe,7,0x1F,DXGI,0,0,0,{at / 200:.6f},0.089,{ms:.6f},0,Hardware: Legacy Flip,0.067,16.429,16.637\n"
        for at, ms in enumerate(random.lognormal(1.6, 0.2, 10**6))
    )
    (folder / "frames.csv").write_text(PRESENTMON + "".join(rows))
    timed("import a million frames", "import", folder / "frames.csv", "--store", folder / "frames")

    for count in (1000, 10_000):
        fps = random.lognormal(5, 0.02, count) * np.repeat(random.lognormal(0, 0.1, count // 100), 100)
        (folder / "fps.csv").write_text(
            "label,value\n" + "".join(f"{at},{each}\n" for at, each in enumerate(fps))
        )
        timed(f"import {count:,} rows", "import", folder / "fps.csv", "--store", folder / str(count))
        timed(f"list {count:,} rows", "history", "--store", folder / str(count))

    if sys.argv[1:]:
        text = Path(sys.argv[1]).read_text()
        run = json.loads(text)
        (folder / "real").mkdir()
        for at in range(10_000):
            copy = text.replace(run["id"], f"{at:016x}").replace(json.dumps(run["label"]), f'"{at // 10}"', 1)
            (folder / f"real/{at}.json").write_text(copy)
        timed(f"list 10,000 runs of {len(text) // 1000} kB", "history", "--store", folder / "real")
