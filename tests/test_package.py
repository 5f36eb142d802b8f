"""What the repository ships beside its code: light imports, valid workflows and whole links."""

import re
import subprocess
import sys

import pytest

from tests.commands import ROOT, python

WORKFLOWS = sorted(ROOT.glob("docs/workflows/*.yml"))
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("captures/gallery/*.md")])


def test_importing_the_package_loads_nothing_heavy():
    done = python("import interop, sys; print({'numpy', 'pyopencl', 'moderngl', 'glfw'} & set(sys.modules))")
    assert done.stdout == "set()\n"


def test_doctors_own_process_loads_no_driver():
    done = python(
        "import interop.sharing.doctor.examination, sys; print({'pyopencl', 'moderngl', 'glfw'} & set(sys.modules))"
    )
    assert done.stdout == "set()\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schema", "files"), [("github-workflows", WORKFLOWS), ("github-actions", [ROOT / "action.yml"])]
)
def test_the_workflows_and_the_action_follow_their_schemas(schema, files):
    assert files
    subprocess.run([sys.executable, "-m", "check_jsonschema", "--builtin-schema", schema, *files], check=True)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def is_whole(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), flags=re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_links_between_pages_are_whole():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose(page))]
    assert links
    assert [(page.name, link) for page, link in links if not is_whole(link, page)] == []
