"""Results are made to be published, so they hold no user's name, home folder or secret."""

import contextlib
import functools
import getpass
import glob
import hashlib
import re
from typing import Any

from interop.system import files

_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s@]+@")
_USER = "USER"
# Stored digests depend on these. They are one of OWASP's settings for passwords, and take about 0.2 s.
_SCRYPT_COST = {"n": 2**15, "r": 8, "p": 3, "maxmem": 2**26}


@functools.cache
def digest(text: str, name: str = "") -> str:
    """Return a slow digest of text that may hold a secret, salted with the name of what it describes.

    The salt is not random, because runs from separate stores are compared without the text at hand.
    """
    secret, salt = (part.encode(errors="backslashreplace") for part in (text, f"interop digest 1:{name}"))
    return hashlib.scrypt(secret, salt=salt, dklen=8, **_SCRYPT_COST).hex()


def scrubbed(value: Any) -> Any:
    """Return text, or lists and dictionaries that hold text, without the user's name and home folder."""
    if isinstance(value, dict):
        return {key: scrubbed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [scrubbed(item) for item in value]
    if not isinstance(value, str):
        return value
    text, home = _PASSWORD_IN_URL.sub("", value), files.expanded("~")
    if home.name:
        text = re.sub(rf"(?<![\w./]){re.escape(str(home))}(?![\w.-])", "~", text)
    if user := user_name():
        name = re.compile(rf"(?<![^\W_]){re.escape(user)}(?![^\W_])")
        text = re.sub(r"[/\\]\S*", lambda path: name.sub(_USER, path[0]), text)
    return text.encode(errors="backslashreplace").decode()  # a file's name need not be valid Unicode


def restored(spec: str) -> str:
    """Return a stored scene's spec with the paths that were scrubbed leading to their files again."""

    def path_of(found: re.Match[str]) -> str:
        stored = files.expanded(found[0])
        for path in (str(stored), str(stored).replace(_USER, user_name())):
            if files.expanded(path).exists():
                return path
        anyones = glob.glob(glob.escape(str(stored)).replace(_USER, "*"))  # noqa: PTH207
        return anyones[0] if len(anyones) == 1 else found[0]

    return re.sub(rf"[^:,=]*{_USER}[^:,=]*", path_of, spec)


def user_name() -> str:
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""
