"""Turns `tiller help --json`, on stdin, into a man page: manual.py 'tiller VERSION'"""

import json
import sys
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

OPENING = """.SH NAME
tiller \\- a coding agent for local models that proves its work
.SH SYNOPSIS
.B tiller
.RI [ PROMPT ]
.br
.B tiller
.IR "COMMAND " [ OPTIONS ]
.SH DESCRIPTION
With no command, Tiller works in the terminal, in this folder.
It runs the project's check itself on the files that it hands back, and any turn can be undone."""

CLOSING = """.SH FILES
.TP
.I ~/.config/tiller/config.toml
Your settings.
.TP
.I .tiller/config.toml
A project's settings.
.TP
.I ~/.local/share/tiller
The record, and the snapshots from which turns are undone.
.SH SEE ALSO
The manual is installed in
.IR share/doc/tiller/docs ,
where
.I commands.md
lists the exit codes."""


def text(plain: str) -> str:
    """A line in which nothing is taken for a request or an escape."""
    escapes = {"\\": "\\e", "-": "\\-", "'": "\\(aq", "`": "\\(ga", '"': "\\(dq", "~": "\\(ti", "\n": " "}
    return "\\&" + "".join(escapes.get(c, c if c.isascii() else f"\\[u{ord(c):04X}]") for c in plain)


def arguments(listed: list[Json]) -> Iterator[str]:
    for argument in listed:
        choices = f" (one of {', '.join(argument['choices'])})" if argument["choices"] else ""
        default = f" (default: {argument['default']})" if argument["default"] else ""
        yield from (
            ".TP",
            f'.B "{text(argument["form"])}"',
            text((argument["help"] or "") + choices + default),
        )


def page(version: str, described: Json) -> Iterator[str]:
    yield from (f'.TH TILLER 1 "" "{version}"', ".nh", ".ad l", OPENING, ".SH OPTIONS")
    yield from arguments(described["global_options"])
    yield ".SH COMMANDS"
    for command in described["commands"]:
        yield from (f'.SS "{text("tiller " + command["name"])}"', text(command["summary"] + "."))
        yield from arguments(command["arguments"])
        yield from (".PP", "Example:", f'.B "{text(command["example"])}"')
    yield CLOSING


if __name__ == "__main__":
    print(*page(sys.argv[1], json.load(sys.stdin)["result"]), sep="\n")
