#!/usr/bin/env python3
"""Replays one launch of an OpenCL kernel, under the driver that the environment selects.

It needs only Python 3.8 and libOpenCL.so.1. The launch is in this file's folder: launch.json, the source, and
memory*.bin. It prints the launch's time, and compares what the kernel writes with expected*.bin, to the tolerance in
expected.json. It exits with 1 if the result differs or the build fails, and with 2 if the launch cannot run here.

With --serve, it answers requests in lines of JSON on its standard input, which is a socket.
"""

from __future__ import annotations

import ctypes
import functools
import json
import math
import os
import socket
import statistics
import struct
import sys
import tempfile
import time
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Dict  # noqa: UP035

Json = Dict[str, Any]  # noqa: UP006

CL_PLATFORM_NAME = 0x902
CL_DEVICE_TYPE, CL_DEVICE_NAME, CL_DRIVER_VERSION, CL_DEVICE_EXTENSIONS = 0x1000, 0x102B, 0x102D, 0x1030
CL_DEVICE_TYPE_DEFAULT, CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL = 1, 4, 0xFFFFFFFF
CL_CONTEXT_PLATFORM, CL_QUEUE_PROFILING_ENABLE = 0x1084, 2
CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_BUFFER_CREATE_TYPE_REGION = 1, 4, 0x1220
CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE1D_BUFFER = 0x10F5, 0x10F6
CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG = 0x1165, 0x1166, 0x1183
CL_KERNEL_ARG_ADDRESS_QUALIFIER, CL_KERNEL_ARG_ADDRESS_CONSTANT = 0x1196, 0x119D
CL_KERNEL_ARG_ACCESS_QUALIFIER, CL_KERNEL_ARG_ACCESS_READ_ONLY = 0x1197, 0x11A0
CL_KERNEL_ARG_TYPE_NAME, CL_KERNEL_ARG_TYPE_QUALIFIER, CL_KERNEL_ARG_NAME = 0x1198, 0x1199, 0x119A
CL_KERNEL_ARG_TYPE_CONST = 1
CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END = 0x1282, 0x1283
CL_KERNEL_LOCAL_MEM_SIZE, CL_KERNEL_PRIVATE_MEM_SIZE = 0x11B2, 0x11B4

# A kernel that reads a little past a buffer's end must find the same bytes there under every driver.
GUARD_BYTES, CONSTANT_BYTES = 4096, 65536
UNWRITTEN_SHARE = 0.01  # of the tolerance, for memory that was not written at all
COMPARED_BYTES = 256
TIMING_SECONDS, MIN_LAUNCHES, MAX_LAUNCHES = 1, 3, 200


class Failure(Exception):
    def __init__(self, stage: str, message: str, log: str = "") -> None:
        super().__init__(message)
        self.stage, self.log = stage, log


def sizes(numbers: list[int]) -> Any:
    return (c_size_t * len(numbers))(*numbers) if numbers else None


def select_driver(folder: str) -> None:
    """Turn a file in OCL_ICD_VENDORS, which only ocl-icd takes, into a folder, which Khronos's loader takes too."""
    named = os.environ.get("OCL_ICD_VENDORS")
    if not named or Path(named).is_dir():
        return
    library = os.fsencode(named)
    if named.endswith(".icd"):
        library = Path("" if Path(named).exists() else "/etc/OpenCL/vendors", named).read_bytes()
    Path(folder, "driver.icd").write_bytes(library.strip() + b"\n")
    os.environ["OCL_ICD_VENDORS"] = folder + "/"
    os.environ.pop("PYOPENCL_HOME", None)  # pyopencl's loader would add the PoCL that it finds there


class OpenCL:
    def __init__(self, loaders: list[str]) -> None:
        self.is_driver_chosen = bool(os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OCL_ICD_FILENAMES"))
        for loader in loaders:
            try:
                self.library = ctypes.CDLL(loader)
                break
            except OSError:
                continue
        else:
            raise Failure("device", "there is no libOpenCL.so.1")
        with tempfile.TemporaryDirectory() as folder:
            select_driver(folder)
            platforms = self.listed("clGetPlatformIDs")
        self.devices = [
            (self.describe(platform, device), platform, device)
            for platform in platforms
            for device in self.listed("clGetDeviceIDs", platform, CL_DEVICE_TYPE_ALL)
        ]
        self.queues: dict[int, tuple[int, int]] = {}

    def raw(self, name: str, result_type: Any, *arguments: Any) -> Any:
        """Call a function, whose whole numbers each take a machine word."""
        function = getattr(self.library, name)
        function.restype = result_type
        return function(*(c_size_t(value) if isinstance(value, int) else value for value in arguments))

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.raw(name, c_int, *arguments):
            raise Failure("call", f"{name} gave the error {status}")

    def create(self, name: str, *arguments: Any) -> int:
        status = c_int()
        handle = self.raw(name, c_void_p, *arguments, byref(status))
        if status.value or not handle:
            raise Failure("call", f"{name} gave the error {status.value}")
        return handle

    def listed(self, name: str, *arguments: Any) -> list[int]:
        handles, count = (c_void_p * 64)(), c_uint()
        self.raw(name, c_int, *arguments, len(handles), handles, byref(count))
        return [handle for handle in handles if handle]

    def text(self, name: str, *arguments: Any) -> str:
        size = c_size_t()
        self.raw(name, c_int, *arguments, 0, None, byref(size))
        value = ctypes.create_string_buffer(size.value + 1)
        self.raw(name, c_int, *arguments, size, value, None)
        return value.value.decode(errors="replace")

    def number(self, name: str, *arguments: Any, kind: Any = c_uint64) -> int:
        value = kind()
        self.raw(name, c_int, *arguments, ctypes.sizeof(value), byref(value), None)
        return value.value

    def describe(self, platform: int, device: int) -> Json:
        # cl_khr_icd: an object begins with its driver's table of functions, of which clGetPlatformInfo is second.
        found = (ctypes.c_char_p * 4)()
        ctypes.CDLL(None).dladdr(c_void_p(ctypes.POINTER(c_void_p).from_address(platform)[1]), found)
        return {
            "type": self.number("clGetDeviceInfo", device, CL_DEVICE_TYPE),
            "name": self.text("clGetDeviceInfo", device, CL_DEVICE_NAME),
            "platform": self.text("clGetPlatformInfo", platform, CL_PLATFORM_NAME),
            "driver": self.text("clGetDeviceInfo", device, CL_DRIVER_VERSION),
            "extensions": self.text("clGetDeviceInfo", device, CL_DEVICE_EXTENSIONS),
            "library": os.fsdecode(found[0] or b""),
        }

    def open(self, wanted: Json) -> tuple[Json, int, int, int]:
        """Return the device that is most like the program's, with its handle, a context and a queue."""
        kind = wanted["type"] & ~CL_DEVICE_TYPE_DEFAULT
        alike = [entry for entry in self.devices if entry[0]["type"] & kind]
        if not alike and not (self.is_driver_chosen and self.devices):
            raise Failure("device", f"there is no device of the same kind as {wanted['name']}")
        described, platform, device = max(
            alike or self.devices,
            key=lambda entry: [entry[0][key] == wanted[key] for key in ("platform", "name", "driver")],
        )
        if device not in self.queues:
            properties = sizes([CL_CONTEXT_PLATFORM, platform, 0])
            context = self.create("clCreateContext", properties, 1, sizes([device]), None, None)
            queue = self.create("clCreateCommandQueue", context, device, CL_QUEUE_PROFILING_ENABLE)
            self.queues[device] = context, queue
        return (described, device, *self.queues[device])


class Launch:
    """A captured launch with its kernel built. It holds memory only between `load` and `unload`."""

    def __init__(self, cl: OpenCL, folder: Path, options: str, programs: dict[str, tuple[int, str]]) -> None:
        self.cl, self.folder, self.programs = cl, folder, programs
        self.recorded: Json = json.loads((folder / "launch.json").read_text())
        self.described, self.device, self.context, self.queue = cl.open(self.recorded["device"])
        self.program, self.build_log = self.build(options)
        self.kernel = self.kernel_in(self.program)
        self.has_run = False
        self.inputs: list[bytes] = []
        self.memories: list[int] = []
        self.owned: list[tuple[str, int]] = []

    def kernel_in(self, program: int) -> int:
        return self.cl.create("clCreateKernel", program, self.recorded["kernel"].encode())

    def build(self, more_options: str) -> tuple[int, str]:
        """Return the program and its log. Launches of one program share it."""
        units, link_options = self.recorded["units"], self.recorded["link_options"]
        contents = [(self.folder / unit["file"]).read_bytes() for unit in units]
        key = repr((self.device, units, link_options, more_options, contents))
        if key in self.programs:
            return self.programs[key]
        cl, devices = self.cl, sizes([self.device])
        programs = [self.unbuilt(unit, contents[index]) for index, unit in enumerate(units)]
        directory = Path.cwd()
        try:
            os.chdir(self.folder)  # where the headers are
            for index, program in enumerate(programs):
                options = os.fsencode(
                    f"{units[index]['options']} {more_options}" if more_options else units[index]["options"]
                )
                if link_options is None:
                    cl.call("clBuildProgram", program, 1, devices, options, None, None)
                else:
                    cl.call("clCompileProgram", program, 1, devices, options, 0, None, None, None, None)
            if link_options is not None:
                # PoCL tells the arguments' types only after a link whose options are NULL.
                linking = (
                    1,
                    devices,
                    os.fsencode(link_options) or None,
                    len(programs),
                    sizes(programs),
                    None,
                    None,
                )
                programs.append(cl.create("clLinkProgram", self.context, *linking))
        except Failure as failure:
            raise Failure("build", str(failure), self.log_of(programs)) from None
        finally:
            os.chdir(directory)
        self.programs[key] = programs[-1], self.log_of(programs)
        return self.programs[key]

    def unbuilt(self, unit: Json, content: bytes) -> int:
        if unit["file"].endswith(".cl"):
            return self.cl.create(
                "clCreateProgramWithSource", self.context, 1, byref(ctypes.c_char_p(content)), None
            )
        program = self.cl.create("clCreateProgramWithIL", self.context, content, len(content))
        for number, value in unit["constants"]:
            self.cl.call(
                "clSetProgramSpecializationConstant", program, number, len(value) // 2, bytes.fromhex(value)
            )
        return program

    def log_of(self, programs: list[int]) -> str:
        logs = [
            self.cl.text("clGetProgramBuildInfo", program, self.device, CL_PROGRAM_BUILD_LOG)
            for program in programs
        ]
        return "\n".join(logs).strip()

    def prepared(self) -> Json:
        info = functools.partial(self.cl.number, "clGetKernelWorkGroupInfo", self.kernel, self.device)
        local_bytes, private_bytes = info(CL_KERNEL_LOCAL_MEM_SIZE), info(CL_KERNEL_PRIVATE_MEM_SIZE)
        return {"build_log": self.build_log, "local_bytes": local_bytes, "private_bytes": private_bytes}

    def parameters(self) -> list[Json]:
        """Return the arguments as they are declared. Most drivers tell that only of a build that asked for it."""
        kernel, found = self.kernel, []
        if not self.cl.text("clGetKernelArgInfo", kernel, 0, CL_KERNEL_ARG_TYPE_NAME):
            kernel = self.kernel_in(self.build("-cl-kernel-arg-info")[0])
        for index in range(len(self.recorded["arguments"])):
            text = functools.partial(self.cl.text, "clGetKernelArgInfo", kernel, index)
            number = functools.partial(self.cl.number, "clGetKernelArgInfo", kernel, index)
            is_read_only = (
                number(CL_KERNEL_ARG_TYPE_QUALIFIER) & CL_KERNEL_ARG_TYPE_CONST
                or number(CL_KERNEL_ARG_ADDRESS_QUALIFIER, kind=c_uint) == CL_KERNEL_ARG_ADDRESS_CONSTANT
                or number(CL_KERNEL_ARG_ACCESS_QUALIFIER, kind=c_uint) == CL_KERNEL_ARG_ACCESS_READ_ONLY
            )
            name = text(CL_KERNEL_ARG_NAME) or f"argument {index}"
            found.append(
                {"name": name, "type": text(CL_KERNEL_ARG_TYPE_NAME), "is_writable": not is_read_only}
            )
        return found

    def binary(self) -> bytes:
        content = ctypes.create_string_buffer(
            self.cl.number("clGetProgramInfo", self.program, CL_PROGRAM_BINARY_SIZES)
        )
        self.cl.call(
            "clGetProgramInfo", self.program, CL_PROGRAM_BINARIES, 8, sizes([ctypes.addressof(content)]), None
        )
        return content.raw

    def own(self, name: str, *arguments: Any) -> int:
        handle = self.cl.create(name, *arguments)
        self.owned.append(("clReleaseSampler" if name == "clCreateSampler" else "clReleaseMemObject", handle))
        return handle

    def allocate(self, memory: Json) -> int:
        size, flags, image = memory["size"], memory["flags"], memory.get("image")
        if not image:
            guard = bytes(0 if size <= CONSTANT_BYTES < size + GUARD_BYTES else GUARD_BYTES)
            buffer = self.own("clCreateBuffer", self.context, flags, size + len(guard), None)
            if guard:
                self.cl.call(
                    "clEnqueueWriteBuffer", self.queue, buffer, 1, size, len(guard), guard, 0, None, None
                )
            return buffer
        width, height, depth = image["region"]
        layers, buffer = height if image["type"] == CL_MEM_OBJECT_IMAGE1D_ARRAY else depth, 0
        if image["type"] == CL_MEM_OBJECT_IMAGE1D_BUFFER:
            buffer = self.own("clCreateBuffer", self.context, CL_MEM_READ_WRITE, size, None)
        description = struct.pack("I6N2IP", image["type"], width, height, depth, layers, 0, 0, 0, 0, buffer)
        image_format = struct.pack("2I", image["order"], image["channel"])
        return self.own("clCreateImage", self.context, flags, image_format, description, None)

    def transfer(self, direction: str, number: int, host: Any) -> None:
        memory, start = self.recorded["memories"][number], (self.queue, self.memories[number], 1)
        if "image" in memory:
            region = sizes([0, 0, 0]), sizes(memory["image"]["region"]), 0, 0
            self.cl.call(f"clEnqueue{direction}Image", *start, *region, host, 0, None, None)
        else:
            self.cl.call(f"clEnqueue{direction}Buffer", *start, 0, memory["size"], host, 0, None, None)

    def load(self) -> None:
        for number, memory in enumerate(self.recorded["memories"]):
            self.inputs.append((self.folder / f"memory{number}.bin").read_bytes())
            if len(self.inputs[number]) != memory["size"]:
                raise Failure("capture", f"memory{number}.bin does not hold {memory['size']} bytes")
            self.memories.append(self.allocate(memory))
            self.transfer("Write", number, self.inputs[number])
        for index, argument in enumerate(self.recorded["arguments"]):
            handle, value = 0, bytes.fromhex(argument["value"]) if "value" in argument else None
            if "sampler" in argument:
                handle = self.own("clCreateSampler", self.context, *argument["sampler"])
            elif "memory" in argument:
                handle = self.memories[argument["memory"]]
                if offset := argument.get("offset"):
                    region = sizes([offset, argument["size"]])
                    handle = self.own("clCreateSubBuffer", handle, 0, CL_BUFFER_CREATE_TYPE_REGION, region)
            given = (8, sizes([handle])) if handle else (argument["size"], value)
            self.cl.call("clSetKernelArg", self.kernel, index, *given)

    def unload(self) -> None:
        while self.owned:
            self.cl.call(*self.owned.pop())
        self.inputs, self.memories = [], []

    def restore(self, only_expected: bool = False) -> None:
        only_expected = only_expected and (self.folder / "expected.json").exists()
        for number, memory in enumerate(self.recorded["memories"]):
            is_output = not only_expected or (self.folder / f"expected{number}.bin").exists()
            if is_output and memory["flags"] != CL_MEM_READ_ONLY:
                self.transfer("Write", number, self.inputs[number])
        self.cl.call("clFinish", self.queue)

    def launch(self) -> tuple[float, float]:
        """Run the kernel, and return its time in ms by the host's clock and by the device's."""
        ranges = [sizes(self.recorded[key]) for key in ("global_offset", "global_size", "local_size")]
        dimensions, event, started = len(ranges[1]), c_void_p(), time.perf_counter()
        self.cl.call(
            "clEnqueueNDRangeKernel", self.queue, self.kernel, dimensions, *ranges, 0, None, byref(event)
        )
        try:
            self.cl.call("clWaitForEvents", 1, byref(event))
        except Failure as failure:
            raise Failure("run", str(failure)) from None
        wall_ms = (time.perf_counter() - started) * 1000
        start_ns = self.cl.number("clGetEventProfilingInfo", event, CL_PROFILING_COMMAND_START)
        end_ns = self.cl.number("clGetEventProfilingInfo", event, CL_PROFILING_COMMAND_END)
        self.cl.call("clReleaseEvent", event)
        self.has_run = True
        return wall_ms, max(end_ns - start_ns, 0) / 1e6

    def timed(self) -> tuple[float, float]:
        if not self.has_run:  # PoCL compiles in the first launch
            self.launch()
        self.restore(only_expected=True)
        return self.launch()

    def outputs(self) -> dict[int, bytearray]:
        """Run the kernel on its inputs, and return each memory that it has changed."""
        self.restore()
        self.launch()
        changed = {}
        for number, given in enumerate(self.inputs):
            content = bytearray(len(given))
            self.transfer("Read", number, (ctypes.c_char * len(content)).from_buffer(content))
            if content != given:
                changed[number] = content
        return changed


def wrong_number(layout: Json, position: int, expected: bytes, found: bytes, share: float) -> str:
    """Describe the number that holds this byte, if it is outside its tolerance."""
    index, within = divmod(position, layout["stride"])
    for field in layout["fields"]:
        size = struct.calcsize(field["code"])
        start = position - (within - field["offset"]) % size
        if not 0 <= within - field["offset"] < size * field["count"]:
            continue
        if start + size > len(expected):
            return f"byte {position} differs"
        (old,), (new,) = (struct.unpack_from(field["code"], content, start) for content in (expected, found))
        limit = share * (field["absolute"] + field["relative"] * abs(old))
        if not (old == new or math.isnan(old) or (math.isfinite(old) and abs(new - old) <= limit)):
            return f"element {index}{field['name']} is {new:.9g} and was {old:.9g}"
    return ""


def difference_in(output: Json, given: bytes, expected: bytes, found: bytes) -> str:
    """Describe the first byte of an argument that is wrong in each way to read it."""
    share = UNWRITTEN_SHARE if found == given else 1
    for start in range(0, len(expected), COMPARED_BYTES):
        part = slice(start, start + COMPARED_BYTES)
        if expected[part] == found[part]:
            continue
        for position in range(len(expected))[part]:
            layouts = output["layouts"] if expected[position] != found[position] else []
            if layouts and all(wrong_number(layout, position, expected, found, share) for layout in layouts):
                return f"in {output['name']}, {wrong_number(layouts[0], position, expected, found, share)}"
    return ""


def first_difference(launch: Launch) -> str:
    changed = launch.outputs()
    for output in json.loads((launch.folder / "expected.json").read_text()):
        number, span = output["memory"], slice(output["offset"], output["offset"] + output["size"])
        file, given = launch.folder / f"expected{number}.bin", launch.inputs[number]
        expected, found = file.read_bytes() if file.exists() else given, bytes(changed.get(number, given))
        if difference := difference_in(output, given[span], expected[span], found[span]):
            return difference
    return ""


def reproduce(folder: Path) -> int:
    try:
        launch = Launch(OpenCL(["libOpenCL.so.1"]), folder, "", {})
        print("device: {name} ({platform}, {driver})".format(**launch.described), flush=True)
        launch.load()
        is_recorded = (folder / "expected.json").exists()
        difference = first_difference(launch) if is_recorded else ""
        times: list[float] = []
        deadline = time.monotonic() + TIMING_SECONDS
        while len(times) < MIN_LAUNCHES or (len(times) < MAX_LAUNCHES and time.monotonic() < deadline):
            wall_ms, device_ms = launch.timed()
            is_gpu = launch.described["type"] & CL_DEVICE_TYPE_GPU  # rusticl's timer for the CPU gives 1 ns
            times.append((is_gpu and device_ms) or wall_ms)
    except Failure as failure:
        print(f"{failure.log}\nerror: {failure}".strip(), file=sys.stderr)
        return 1 if failure.stage in ("build", "run") else 2
    except (OSError, ValueError, KeyError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"time: {statistics.median(times):.4f} ms")
    if difference:
        print(f"result: differs from the earlier driver's: {difference}")
    else:
        print("result: the same as the earlier driver's" if is_recorded else "result: not checked")
    return 1 if difference else 0


class Server:
    def __init__(self, loaders: list[str]) -> None:
        self.cl = functools.lru_cache(maxsize=None)(lambda: OpenCL(loaders))
        self.programs: dict[str, tuple[int, str]] = {}
        self.launches: dict[str, Launch] = {}
        self.loaded: Launch | None = None

    def answer(self, request: Json) -> Any:
        folder = request["capture"]
        if request["do"] == "device":
            return self.cl().open(json.loads(Path(folder, "launch.json").read_text())["device"])[0]
        if folder not in self.launches:
            self.launches[folder] = Launch(self.cl(), Path(folder), request["options"], self.programs)
        launch = self.launches[folder]
        if request["do"] == "prepare":
            return launch.prepared()
        if request["do"] == "parameters":
            return launch.parameters()
        if request["do"] == "binary":
            return launch.binary().hex()
        if launch is not self.loaded or request["do"] == "run":  # the files may have changed
            if self.loaded:
                self.loaded.unload()
            launch.unload()
            self.loaded = None
            launch.load()
            self.loaded = launch
        if request["do"] == "time":
            times = [launch.timed() for _ in range(request["count"])]
            return {"wall_ms": [pair[0] for pair in times], "device_ms": [pair[1] for pair in times]}
        changed = launch.outputs()
        for number, content in changed.items():
            Path(request["into"], f"{number}.bin").write_bytes(content)
        return list(changed)

    def serve(self) -> None:
        import resource  # which Windows lacks, where the gate imports this file too

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash is an expected answer
        connection = socket.socket(fileno=0)
        for line in connection.makefile("rb"):
            try:
                reply = {"value": self.answer(json.loads(line))}
            except Failure as failure:
                reply = {"stage": failure.stage, "message": str(failure), "log": failure.log}
            except OSError as error:
                reply = {"stage": "capture", "message": error.strerror}
            connection.sendall(json.dumps(reply).encode() + b"\n")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        Server(sys.argv[2:]).serve()
    elif sys.argv[1:]:
        print(__doc__)
    else:
        sys.exit(reproduce(Path(__file__).resolve().parent))
