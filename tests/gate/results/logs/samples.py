"""Made-up logs, and the runs that importing a text gives."""

from interop.gate.analysis import comparison, settings
from interop.gate.results import importing
from interop.gate.results.logs.frames import ImportOptions

TIMES = [10.5, 9.25, 12.125, 8.0, 30.0]
FPS = 5000 / sum(TIMES)
PRESENTMON = "Application,ProcessID,SwapChainAddress,MsBetweenPresents,MsInPresentAPI,Dropped\n" + "".join(
    f"game.exe,7,0x1,{ms},0.125,0\n" for ms in TIMES
)
MANGOHUD = "os,cpu,gpu\nLinux,A CPU,A GPU (LLVM 15)\nfps,frametime,cpu_load,elapsed\n" + "".join(
    f"{1000 / ms:.4f},{ms},50,{round(sum(TIMES[: row + 1]) * 1e6)}\n" for row, ms in enumerate(TIMES)
)


def runs_of(path, warnings=None, **options):
    warn = ([] if warnings is None else warnings).append
    (file,) = importing.read([path], ImportOptions(**options), warn)
    return file.runs


def imported(folder, text, warnings=None, **options):
    (folder / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return runs_of(folder / "log.csv", warnings, **options)


def compared(before, after):
    return comparison.compare(*settings.matched(before, after))
