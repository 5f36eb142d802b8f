"""Results as JUnit XML, which CI systems show as tests."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from interop.gate.results.outcomes import Result
from interop.sharing.checks import Status
from interop.system import files

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write(path: Path, title: str, results: Sequence[Result]) -> None:
    def element(
        parent: ElementTree.Element, tag: str, text: str = "", **attributes: object
    ) -> ElementTree.Element:
        child = ElementTree.SubElement(
            parent, tag, {key: _NOT_XML.sub("?", str(value)) for key, value in attributes.items()}
        )
        child.text = _NOT_XML.sub("?", text)
        return child

    root = ElementTree.Element("testsuites")
    failures, skipped = (
        sum(each.failed for each in results),
        sum(each.status == Status.SKIP for each in results),
    )
    seconds = f"{sum(each.seconds for each in results):.3f}"
    suite = element(
        root,
        "testsuite",
        name=title,
        tests=len(results),
        failures=failures,
        errors=0,
        skipped=skipped,
        time=seconds,
    )
    for result in results:
        group, _, name = result.name.partition("/")
        case = element(suite, "testcase", classname=group, name=name, time=f"{result.seconds:.3f}")
        if result.failed:
            element(
                case, "failure", result.detail, type=result.status, message=result.detail.partition("\n")[0]
            )
        elif result.status == Status.SKIP:
            element(case, "skipped", message=result.detail)
    ElementTree.indent(root)
    with files.replacing(path) as temporary:
        ElementTree.ElementTree(root).write(temporary, "utf-8", xml_declaration=True)
