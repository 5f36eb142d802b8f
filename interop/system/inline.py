"""Kernels and shaders that a program gives as text, and where that text stands in the program's Python files."""

import collections
import inspect
import linecache
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_PACKAGE = str(Path(__file__).parent.parent / "_")[:-1]  # with the separator
_MIN_MATCHING_CHARACTERS = 24  # fewer could be chance, such as a closing brace


@dataclass(frozen=True)
class InlineSource:
    """Source that a program gave in place of a file. It includes from the working folder."""

    text: str
    callers: tuple[tuple[str, int], ...]  # each one's file and line, innermost first
    name = "<source>"

    @classmethod
    def from_caller(cls, text: str) -> Self:
        callers, frame = [], inspect.currentframe()
        while frame:
            if not frame.f_code.co_filename.startswith(_PACKAGE):
                callers.append((frame.f_code.co_filename, frame.f_lineno))
            frame = frame.f_back
        return cls(text, tuple(callers) or ((cls.name, 1),))

    def absolute(self) -> Self:
        return self

    def failure_message(self, log: str) -> str:
        """Return the message for a failed build, with the log's lines changed into those of Python files."""
        log = re.sub(rf"{self.name}:(\d+)", lambda match: self._location_of(int(match[1]) - 1), log)
        return "The source given at {}:{} did not compile:\n{}".format(*self.callers[0], log)

    def _location_of(self, index: int) -> str:
        """Return a line's Python file and row. Its neighbours count too, since the text may have been reformatted."""
        lines = [line.strip() for line in self.text.splitlines()]
        scores: collections.Counter[tuple[str, int]] = collections.Counter()
        exact = set()  # the locations that hold the line itself
        for file in self._files():
            for row, python in enumerate(linecache.getlines(file), start=1):
                for other, line in enumerate(lines):
                    if line and line in python:
                        # In a string with \n for its line ends, all stand on one row.
                        location = file, row if "\\n" in python else row + index - other
                        scores[location] += len(line)
                        if other == index:
                            exact.add(location)
        likely = [location for location, score in scores.items() if score >= _MIN_MATCHING_CHARACTERS]
        if not likely:
            return "{}:{}, line {} of its source".format(*self.callers[0], index + 1)
        # Of two that are alike, the one nearer to the call is meant.
        likely.sort(key=lambda location: abs(location[1] - self.callers[0][1]))
        return "{}:{}".format(*max(likely, key=lambda location: (location in exact, scores[location])))

    def _files(self) -> list[str]:
        """Return the callers' files, and those of the modules that hold the text in a global."""
        files = [file for file, _ in self.callers[:3]]
        for module in list(sys.modules.values()):
            names = vars(module) if type(module) is type(sys) else {}
            if names.get("__file__") and any(value is self.text for value in list(names.values())):
                files.append(names["__file__"])
        return list(dict.fromkeys(files))
