"""Makes an x86-64 shared library from one position-independent object file. Run as a script, by ./ld.

The library has one segment for code and constants and one for data, and a file offset is an address.
What the object does not define (memcpy and the like) the loader finds in the process.
"""

import struct
import sys
from pathlib import Path
from typing import NamedTuple

_PAGE = 4096
_SYMTAB, _RELA, _NOBITS = 2, 4, 8  # kinds of section
_WRITE, _ALLOC = 1, 2  # their flags
_ABSOLUTE, _PC32, _PLT32, _RELATIVE = 1, 2, 4, 8  # kinds of relocation
_THROUGH_GOT = (9, 41, 42)  # GOTPCREL and its relaxable forms
_SYMBOL, _RELOCATION = struct.Struct("<IBBHQQ"), struct.Struct("<QIIq")


class Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def link(source: bytes) -> bytes:
    (table,), (count,) = struct.unpack_from("<Q", source, 40), struct.unpack_from("<H", source, 60)
    sections = [
        Section(*struct.unpack_from("<IIQQQQIIQQ", source, table + 64 * index)) for index in range(count)
    ]

    def contents(section: Section) -> bytes:
        return bytes(section.size) if section.kind == _NOBITS else source[section.offset :][: section.size]

    symbol_table = next(section for section in sections if section.kind == _SYMTAB)
    symbols = list(_SYMBOL.iter_unpack(contents(symbol_table)))
    image = bytearray(64 + 4 * 56)  # the file's header and four program headers

    def append(data: bytes, alignment: int = 8) -> int:
        image.extend(bytes(-len(image) % max(alignment, 1)))
        image.extend(data)
        return len(image) - len(data)

    def place(flags: int) -> dict[int, int]:
        return {
            index: append(contents(section), section.alignment)
            for index, section in enumerate(sections)
            if section.flags & (_WRITE | _ALLOC) == flags
        }

    # Every symbol gets a slot that the loader fills with its address, and a stub that jumps through it.
    starts = place(_ALLOC)
    stubs = append(bytes(8 * len(symbols)))
    slots = append(bytes(8 * len(symbols)), _PAGE)
    starts |= place(_ALLOC | _WRITE)
    addresses = [starts[home] + value if home in starts else None for _, _, _, home, value, _ in symbols]
    dynamic_relocations = bytearray()

    def fill_at_load(where: int, symbol: int, addend: int = 0) -> None:
        address = addresses[symbol]
        entry = (_ABSOLUTE, symbol, addend) if address is None else (_RELATIVE, 0, address + addend)
        dynamic_relocations.extend(_RELOCATION.pack(where, *entry))

    for section in sections:
        if section.kind != _RELA or section.info not in starts:
            continue
        for offset, kind, symbol, addend in _RELOCATION.iter_unpack(contents(section)):
            where, slot, target = starts[section.info] + offset, slots + 8 * symbol, addresses[symbol]
            if kind == _ABSOLUTE and where >= slots:
                fill_at_load(where, symbol, addend)
                continue
            if kind in _THROUGH_GOT:
                fill_at_load(target := slot, symbol)
            elif kind not in (_PC32, _PLT32):
                raise SystemExit(f"interop's stand-in for ld cannot do relocation {kind}: install gcc.")
            elif target is None:
                fill_at_load(slot, symbol)
                target = stubs + 8 * symbol
                struct.pack_into("<2si", image, target, b"\xff\x25", slot - target - 6)  # jmp *slot(%rip)
            struct.pack_into("<i", image, where, target + addend - where)

    exported = b"".join(
        _SYMBOL.pack(name, info, other, home, address or 0, size)
        for (name, info, other, home, _, size), address in zip(symbols, addresses, strict=True)
    )
    names = contents(sections[symbol_table.link])
    # A hash table of one bucket, in which each symbol chains to the one before.
    chains = struct.pack(
        f"<{4 + len(symbols) - 1}I", 1, len(symbols), len(symbols) - 1, 0, *range(len(symbols) - 1)
    )
    tags = {4: append(chains), 5: append(names), 10: len(names), 6: append(exported), 11: _SYMBOL.size}
    tags |= {7: append(bytes(dynamic_relocations)), 8: len(dynamic_relocations), 9: _RELOCATION.size, 0: 0}
    dynamic = append(b"".join(struct.pack("<QQ", *tag) for tag in tags.items()))

    # Kind, permissions, start and end: code, data, the dynamic section, and a stack that holds no code.
    segments = [
        (1, 5, 0, slots),
        (1, 6, slots, len(image)),
        (2, 6, dynamic, len(image)),
        (0x6474E551, 6, 0, 0),
    ]
    struct.pack_into("<16sHHIQQQIHHHHHH", image, 0, source[:16], 3, 62, 1, 0, 64, 0, 0, 64, 56, 4, 64, 0, 0)
    for index, (kind, flags, start, end) in enumerate(segments):
        layout = (start, start, start, end - start, end - start, _PAGE if kind == 1 else 8)
        struct.pack_into("<IIQQQQQQ", image, 64 + 56 * index, kind, flags, *layout)
    return bytes(image)


if __name__ == "__main__":
    objects = [argument for argument in sys.argv[1:] if argument.endswith(".o")]
    if len(objects) != 1 or "-shared" not in sys.argv:
        raise SystemExit(
            "This is interop's stand-in for ld, which links PoCL's kernels only: install binutils."
        )
    Path(sys.argv[sys.argv.index("-o") + 1]).write_bytes(link(Path(objects[0]).read_bytes()))
