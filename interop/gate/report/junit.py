"""Results as JUnit XML, which CI systems show as tests."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from interop.gate.results.outcomes import Result
from interop.sharing.checks import Status
from interop.system import files

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
    clean = {key: _NOT_XML.sub("?", str(value)) for key, value in attributes.items()}
    child = ElementTree.SubElement(parent, tag, clean)
    child.text = _NOT_XML.sub("?", text)
    return child


def write(path: Path, title: str, results: Sequence[Result]) -> None:
    root = ElementTree.Element("testsuites")
    suite = _add(
        root,
        "testsuite",
        name=title,
        tests=len(results),
        failures=sum(result.failed for result in results),
        errors=0,
        skipped=sum(result.status == Status.SKIP for result in results),
        time=f"{sum(result.seconds for result in results):.3f}",
    )
    for result in results:
        group, _, name = result.name.partition("/")
        case = _add(suite, "testcase", classname=group, name=name, time=f"{result.seconds:.3f}")
        if result.failed:
            _add(case, "failure", result.detail, type=result.status, message=result.detail.partition("\n")[0])
        elif result.status == Status.SKIP:
            _add(case, "skipped", message=result.detail)
    ElementTree.indent(root)
    with files.replacing(path) as temporary:
        ElementTree.ElementTree(root).write(temporary, "utf-8", xml_declaration=True)
