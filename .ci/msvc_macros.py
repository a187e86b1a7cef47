"""Finds the macros in the given headers that MSVC's default preprocessor would get wrong.

It hands `__VA_ARGS__` to another macro as one argument, unless the call is scanned once more.
"""

import re
import sys
from pathlib import Path


def commas_before_the_rest(arguments: str) -> int | None:
    """How many arguments of a call come before `__VA_ARGS__`, if that is one of them."""
    depth = commas = 0
    for token in re.findall(r"[(),]|__VA_ARGS__", arguments):
        depth += (token == "(") - (token == ")")
        if depth < 0:
            break
        if depth == 0 and token == "__VA_ARGS__":
            return commas
        commas += depth == 0 and token == ","
    return None


text = "\n".join(Path(name).read_text(encoding="utf-8") for name in sys.argv[1:])
macros = re.findall(
    r"^#define (\w+)\((.*?)\)(.*)", text.replace("\\\n", " "), re.MULTILINE
)
named = {name: len(re.findall(r"\w+", parameters)) for name, parameters, _ in macros}
mistakes = []
for name, _, body in macros:
    for call in re.finditer(r"(?<!TESSERA_RESCAN\()\b(\w+)\(", body):
        position = commas_before_the_rest(body[call.end() :])
        if position is not None and position < named.get(call[1], 0):
            mistakes.append(
                f"{name} fills a named parameter of {call[1]} from __VA_ARGS__"
            )
sys.exit("\n".join(mistakes) or None)
