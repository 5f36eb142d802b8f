"""Reading what compilers tell, from logs and listings that are made up in their formats."""

import dataclasses

from interop.gate.analysis.compilers import Compilers
from interop.gate.measuring import compiling
from interop.gate.results.compiled import Compiled


def ptxas(kernel, registers, spills):
    return (
        f"ptxas info    : Compiling entry function '{kernel}' for 'sm_90'\n"
        f"ptxas info    : Function properties for {kernel}\n"
        f"ptxas         .     304 bytes stack frame, {spills} bytes spill stores, {2 * spills} bytes spill loads\n"
        f"ptxas info    : Used {registers} registers, used 1 barriers, 4096 bytes smem, 384 bytes cmem[0]\n"
    )


def listing(*instructions):
    return "".join(f"    1000:\tc5 f9 da c1    \t{text}\n" for text in instructions)


def test_nvidias_log_gives_the_figures_of_the_named_kernel_alone():
    helper = "ptxas info    : Function properties for f\n    8 bytes stack frame, 9 bytes spill stores\n"
    log = ptxas("walk_all", 90, 4) + ptxas("walk", 24, 608) + helper + ptxas("sort", 8, 0)
    spilling, fitting = (
        compiling.from_nvidias_log(log, "walk"),
        compiling.from_nvidias_log(ptxas("walk", 46, 0), "walk"),
    )
    assert Compilers(fitting, spilling).sentence == (
        "As compiled, it went from 46 to 24 registers, 0 to 608 bytes of spill stores "
        "and 0 to 1,216 bytes of spill loads."
    )
    assert compiling.from_nvidias_log("", "walk") == Compiled()


def test_a_listing_tells_vector_instructions_from_scalar_ones_in_the_same_registers():
    vector = ["vpminsd %ymm1,%ymm0,%ymm0", "addps  %xmm1,%xmm0", "fmla\tv0.4s, v1.4s, v2.4s"]
    scalar = ["vaddss %xmm1,%xmm0,%xmm0", "vcvtsi2ss %eax,%xmm1,%xmm0", "vmovd  %xmm0,%eax", "push   %rbp"]
    found = compiling.from_listing(listing(*vector, *scalar, "nopl   (%rax)", "cs nopw 0x0(%rax)"))
    assert (found.instructions, found.vector_instructions, found.code_bytes) == (7, 3, 28)


def test_the_sentence_names_the_instructions_that_gave_way():
    common = ["mov    %rax,%rbx"] * 20 + ["ret"]
    vector = compiling.from_listing(listing(*common, *["vpminub %ymm1,%ymm0,%ymm0"] * 30))
    scalar = compiling.from_listing(listing(*common, *["cmp    %al,%bl", "cmovb  %eax,%ebx"] * 30))
    assert Compilers(vector, scalar).sentence == (
        "As compiled, it went from 51 to 81 instructions and 30 to 0 vector instructions: "
        "vpminub gave way to cmp and cmovb."
    )
    assert Compilers(scalar, dataclasses.replace(scalar, files="1")).sentence.startswith(
        "Both compilers made 81"
    )
    assert Compilers(scalar, Compiled(private_bytes=0)).sentence.startswith("Only the earlier compiler tells")


def test_a_listing_has_the_functions_that_a_launch_reaches_and_no_others():
    functions = {"entry": "jmp <body@plt>", "body": "call <entry>; lea # <copy+0x400>", "copy": "call <body>"}
    assert compiling.reached_from("entry", functions) == f"{functions['entry']}\n{functions['body']}"
