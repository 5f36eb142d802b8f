"""Taking the user's folders, name and secrets out of what is sent to someone else."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from interop.gate.results import privacy
from interop.system import files
from interop.system.drivers import settings

_SYSTEM_PATH = re.compile(r"(/usr(/local)?)?/(bin|sbin|lib\w*|share|include|etc|dev|proc|sys)(/|$)")
# A path keeps its last name, or its place in a prefix, which tells what it is and not whose.
_IN_A_PREFIX = re.compile(
    r"/(lib|lib64|etc)(/([\w-]+-linux-gnu|dri|pocl|OpenCL|vendors))*(/[\w+-]+\.[\w.+-]+)?$"
)
_IN_A_PATH = r"""[^\x00-\x1f"'`:;,<>|()\\]"""
_SECRET_NAME = r"[\w-]*(?i:token|secret|passw|pwd|credential|(?<![a-z])key|apikey)[\w-]*"
_SECRET_IN_TEXT = re.compile(
    rf"""(?:-D\ ?{_SECRET_NAME}=\\*"? | \#define\ {_SECRET_NAME}\ +" | ://[^/\s:@]+:(?=[^/\s@]+@))
    ([^\s"\\@]+)""",
    re.VERBOSE,
)
_RANDOM_LOOKING = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{16,}")
# Shorter words would match parts of the code by chance.
_SHORTEST_SECRET, _SHORTEST_USER_NAME = 7, 4
_ANYONES_ACCOUNTS = ("admin", "debian", "root", "runner", "test", "ubuntu", "user")


def secrets_among(variables: Mapping[str, str], words: Sequence[str] = ()) -> set[str]:
    """Return the values of variables and flags that are named like a secret, and those that look like one."""
    pairs = [(name, value) for name, value in variables.items() if not settings.is_known(name)]
    for previous, word in zip(["", *words], words, strict=False):
        name, equals, value = word.partition("=")
        pairs.append((name, value) if equals else (previous if previous.startswith("-") else "", word))
    return {
        value
        for name, value in pairs
        if (re.fullmatch(_SECRET_NAME, name) or _RANDOM_LOOKING.fullmatch(value))
        and not os.path.exists(value)  # noqa: PTH110 (for any text)
    }


class Mask:
    """It gives each folder the same number wherever that occurs, and learns secrets from the text that it sees."""

    def __init__(self, secrets: set[str]) -> None:
        self._secrets = set(secrets)
        self._numbers: dict[str, int] = {}
        roots = "|".join(re.escape(folder.name) for folder in Path("/").iterdir())
        self._path_in_bytes = re.compile(rf"/(?:{roots})/{_IN_A_PATH}*")
        self._path_in_text = re.compile(rf"(?:(?<=-[IL])|(?<![\w./)\]]))(?:~|/(?:{roots}))/{_IN_A_PATH}*")

    def record(self, value: Any) -> Any:
        """Return a run, a comparison or any part of one with all of its text masked."""
        if type(value) is str:  # and no enum
            return self.text(value)
        if isinstance(value, dict):
            return {self.record(key): self.record(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.record, value))
        if isinstance(value, msgspec.Struct):
            return type(value)(**self._fields(value, value.__struct_fields__))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return type(value)(**self._fields(value, [field.name for field in dataclasses.fields(value)]))
        return value

    def _fields(self, value: object, names: Sequence[str]) -> dict[str, Any]:
        return {name: self.record(getattr(value, name)) for name in names}

    def text(self, text: str) -> str:
        self._secrets.update(_SECRET_IN_TEXT.findall(text))
        return self._without_words(self._without_folders(text, self._path_in_text, same_length=False))

    def content(self, content: bytes) -> bytes:
        """Return a file's bytes masked. In a binary nothing moves, so that its offsets and lengths stay right."""
        text = os.fsdecode(content)
        if b"\0" not in content:
            return os.fsencode(self.text(text))
        # A path there may follow a byte that gives its length, and that looks like a letter.
        return os.fsencode(
            self._without_words(self._without_folders(text, self._path_in_bytes, same_length=True))
        )

    def data(self, content: bytes) -> bytes:
        """Return a kernel's memory without the known secrets and the home folder, which a heap may have left there.

        Nothing else is looked for, since numbers can look like anything.
        """
        for word in (*self._known_secrets(), str(Path.home()).rstrip("/") + "/"):
            if len(word) >= _SHORTEST_SECRET:
                content = content.replace(os.fsencode(word), _blanked(word).encode())
        return content

    def _known_secrets(self) -> list[str]:
        return sorted(
            (secret for secret in self._secrets if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True
        )

    def _without_folders(self, text: str, pattern: re.Pattern[str], *, same_length: bool) -> str:
        pieces, done = [], 0
        while found := pattern.search(text, done):
            path = _up_to_its_end(found[0])
            folder = _private_part(path)
            stand_in = ""
            if folder and same_length:
                stand_in = "/".ljust(len(os.fsencode(folder)), "x")
            elif folder:
                number = self._numbers.setdefault(str(files.expanded(folder)), len(self._numbers) + 1)
                stand_in = f"/folder{number}"
            pieces += [text[done : found.start()], stand_in, path[len(folder) :]]
            done = found.start() + len(path)
        return "".join([*pieces, text[done:]])

    def _without_words(self, text: str) -> str:
        for secret in self._known_secrets():
            text = text.replace(secret, _blanked(secret))
        user = privacy.user_name()
        if len(user) >= _SHORTEST_USER_NAME and user not in _ANYONES_ACCOUNTS and user in text:
            text = re.sub(rf"(?<![A-Za-z]){re.escape(user)}(?![A-Za-z(])", _blanked(user), text)
        return text


def _up_to_its_end(text: str) -> str:
    """Return the path that the text starts with. Only the disk can tell whether a space ends it."""
    words = text.split(" ")
    for count in range(len(words), 1, -1):
        *others, last = words[:count]
        name = last.partition("/")[0]
        if name and os.path.exists(files.expanded(" ".join([*others, name]))):  # noqa: PTH110 (for any text)
            return " ".join(words[:count])
    return words[0]


def _private_part(path: str) -> str:
    if _SYSTEM_PATH.match(path):
        return ""
    if inside := _IN_A_PREFIX.search(path):
        return path[: inside.start()]
    is_folder = os.path.isdir(files.expanded(path))  # noqa: PTH112
    return path if is_folder else path.rpartition("/")[0]


def _blanked(word: str) -> str:
    """Return as many bytes of the same kinds, so that a name stays a name and a number a number."""
    return re.sub(rb"[A-Za-z\x80-\xff]", b"x", re.sub(rb"\d", b"1", os.fsencode(word))).decode()
