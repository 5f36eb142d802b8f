"""Asking a driver what code it makes of a captured kernel."""

from __future__ import annotations

import collections
import dataclasses
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from interop.gate.captures import records
from interop.gate.captures.replayer import Replayer, ReplayError
from interop.gate.measuring.launches import Side
from interop.gate.results import documents, kept_captures
from interop.gate.results.compiled import Compiled
from interop.gate.results.run import Measurement
from interop.system import children, files
from interop.system.drivers import caches

_OBJDUMP_SECONDS = 60
_ELF = b"\x7fELF"
_MAX_COMMONEST = 24
_FUNCTION = re.compile(r"^[0-9a-f]+ <(\S+)>:\n((?:.+\n)+)", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ *[0-9a-f]+:\t([0-9a-f ]+)\t(?!nop|data16|cs nop|int3)(\S+)(.*)", re.MULTILINE)
# x86 keeps single numbers in its vector registers too, and AArch64 names the lanes.
_VECTOR_REGISTER = re.compile(r"%[xyz]mm\d|\b[vz]\d+\.\d*[bhsd]\b(?!\[)")
_X86_SCALAR = re.compile(r"(?!v?p|vbroadcast)\w*(s[sd][lq]?|s[sd]2\w+|mov[dq])")


def added(side: Side, measurement: Measurement, digests: Collection[str]) -> Measurement:
    """Return the measurement with what the side's compiler tells of the kernels that have these captures."""
    variables = side.launches.variables(side.driver)
    folders = {digest: folder for digest in digests if (folder := kept_captures.find(digest))}
    # Whatever shares the driver's caches gets the same code, so an answer holds for as long as they do.
    build = hashlib.sha256(repr(variables.get("POCL_CACHE_DIR")).encode()).hexdigest()[:16]
    answers = {
        digest: folder / records.PRIVATE / f"compiled-by-{build}.json" for digest, folder in folders.items()
    }
    new = [digest for digest, answer in answers.items() if not answer.exists()]
    told = examine(variables, side.driver.limit_seconds, [folders[digest] for digest in new])
    for digest, compiled in zip(new, told, strict=True):
        if compiled:
            documents.write(answers[digest], compiled, durable=False)
    found = {digest: records.read(answer, Compiled) for digest, answer in answers.items() if answer.exists()}
    kernels = [replace(kernel, compiled=found.get(kernel.capture)) for kernel in measurement.kernels]
    return replace(measurement, kernels=kernels)


def examine(
    variables: Mapping[str, str | None], limit_seconds: float, captures: Sequence[Path]
) -> list[Compiled | None]:
    """Build and launch each kernel, and return what the compiler tells. One that fails gives None.

    The caches start empty, since NVIDIA's log is empty after a hit, and PoCL's code is found by being new there.
    """
    if not captures:
        return []
    with caches.empty() as empty:
        variables = {**variables, **empty, "POCL_KERNEL_CACHE": "1"}
        option = _verbose_option(Replayer(variables, limit_seconds), captures[0])
        with Replayer(variables, limit_seconds, option) as replayer:
            return [_examined(replayer, capture, Path(empty["POCL_CACHE_DIR"])) for capture in captures]


def kept_files(capture: Path, compiled: Compiled) -> list[Path]:
    """Return the log, the binary and its listing, if they are on this machine. `compiled` may be from anyone's run."""
    return sorted(_folder(capture, compiled.files).glob("*")) if compiled.files.isalnum() else []


def _folder(capture: Path, digest: str) -> Path:
    return capture / records.PRIVATE / f"compiled-{digest}"


def _verbose_option(replayer: Replayer, capture: Path) -> str:
    try:
        with replayer:
            return "-cl-nv-verbose" if "cl_nv_compiler_options" in replayer.device(capture).extensions else ""
    except ReplayError:
        return ""


def _examined(replayer: Replayer, capture: Path, pocl_cache: Path) -> Compiled | None:
    name, known = records.read(capture / records.LAUNCH, records.Launch).kernel, set(pocl_cache.rglob("*.so"))
    try:
        prepared = replayer.prepare(capture)
        replayer.run(capture)  # PoCL makes its machine code only now, for the size of the work-groups
        shared_object = min(set(pocl_cache.rglob("*.so")) - known, default=None)
        binary = shared_object.read_bytes() if shared_object else replayer.binary(capture)
    except ReplayError:
        return None
    file_name, listing, compiled = "program.bin", "", from_nvidias_log(prepared.build_log, name)
    if shared_object:
        file_name, listing = (
            "kernel.so",
            reached_from(f"_pocl_kernel_{name}_workgroup", _disassembled(binary)),
        )
    elif b".ocl.obj" in binary:  # Intel's CPU runtime wraps an object file of the whole program
        listing = reached_from(name, _disassembled(binary[binary.find(_ELF, 1) :]))
    elif b"\n.target sm_" in binary:
        file_name, binary = "program.ptx", binary.rstrip(b"\0")
    contents = {"build.log": prepared.build_log.encode(), file_name: binary, "kernel.s": listing.encode()}
    return dataclasses.replace(
        from_listing(listing) if listing else compiled,
        private_bytes=None
        if shared_object
        else prepared.private_bytes,  # PoCL's is the same for every kernel
        local_bytes=prepared.local_bytes,
        files=_keep(capture, contents),
    )


def _keep(capture: Path, contents: dict[str, bytes]) -> str:
    digest = hashlib.sha256(repr(contents).encode()).hexdigest()[:16]
    _folder(capture, digest).mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        if content:
            with files.replacing(_folder(capture, digest) / name, durable=False) as temporary:
                temporary.write_bytes(content)
    return digest


def from_nvidias_log(log: str, kernel: str) -> Compiled:
    """Read what ptxas says of one kernel. It gives each function's spills first, and then a kernel's registers."""
    _, *sections = re.split(r"Function properties for (\S+)", log)
    section = dict(zip(sections[::2], sections[1::2], strict=True)).get(kernel, "")

    def number(pattern: str) -> int | None:
        return int(found[1]) if (found := re.search(pattern, section)) else None

    return Compiled(
        registers=number(r"Used (\d+) registers"),
        spill_store_bytes=number(r"(\d+) bytes spill stores"),
        spill_load_bytes=number(r"(\d+) bytes spill loads"),
    )


def _disassembled(machine_code: bytes) -> dict[str, str]:
    """Return the listing of each function in an ELF file, by its name."""
    if not shutil.which("objdump"):
        return {}
    with tempfile.NamedTemporaryFile(prefix="interop-") as file:
        Path(file.name).write_bytes(machine_code)
        command = ["objdump", "--disassemble", "--insn-width=16", file.name]
        listing = children.run(command, _OBJDUMP_SECONDS, env={**os.environ, "LC_ALL": "C"}).output
    return {found[1]: found[0] for found in _FUNCTION.finditer(listing)}


def reached_from(entry: str, functions: Mapping[str, str]) -> str:
    """Return the listing of a function and of all that it calls. A binary also holds code that no launch runs."""
    reached = [entry] if entry in functions else []
    for name in reached:
        called = dict.fromkeys(re.findall(r"<([^>@+]+)(?:@plt)?>", functions[name]))
        reached += [callee for callee in called if callee in functions and callee not in reached]
    return "\n".join(functions[name] for name in reached)


def from_listing(listing: str) -> Compiled:
    """Count the instructions in objdump's listing, without its padding."""
    if not (instructions := list(_instructions(listing))):
        return Compiled()
    counts = collections.Counter(mnemonic for mnemonic, _, _ in instructions)
    return Compiled(
        code_bytes=sum(size_bytes for _, size_bytes, _ in instructions),
        instructions=len(instructions),
        vector_instructions=sum(is_vector for _, _, is_vector in instructions),
        commonest=dict(counts.most_common(_MAX_COMMONEST)),
    )


def _instructions(listing: str) -> Iterator[tuple[str, int, bool]]:
    """Yield each one's mnemonic, its size in bytes, and whether it works on vectors."""
    for digits, mnemonic, operands in _INSTRUCTION.findall(listing):
        is_vector = bool(_VECTOR_REGISTER.search(operands)) and not _X86_SCALAR.fullmatch(mnemonic)
        yield mnemonic, len(digits.replace(" ", "")) // 2, is_vector
