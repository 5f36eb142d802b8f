"""Results are made to be published, so they hold no user's name, home folder or password."""

import contextlib
import getpass
import re
from typing import Any

from interop.system import files

_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s@]+@")


def scrubbed(value: Any) -> Any:
    """Text, or lists and dictionaries that hold text."""
    if isinstance(value, dict):
        return {key: scrubbed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [scrubbed(each) for each in value]
    if not isinstance(value, str):
        return value
    text, home = _PASSWORD_IN_URL.sub("", value), files.expanded("~")
    if home.name:
        text = re.sub(rf"(?<![\w./]){re.escape(str(home))}(?![\w.-])", "~", text)
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        name = re.compile(rf"(?<![^\W_]){re.escape(getpass.getuser())}(?![^\W_])")
        text = re.sub(r"[/\\]\S*", lambda path: name.sub("USER", path[0]), text)
    return text.encode(errors="backslashreplace").decode()  # a file's name need not be valid Unicode
