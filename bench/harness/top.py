"""Measures the CPU time and the frames of `tiller top` at a pseudo-terminal, over many busy sessions."""

import os
import threading
import time
from pathlib import Path

from . import agents, arena, fleet, processes, table
from .console import Console, console

HEADINGS = {"cpu": "of a core, %", "frames": "frames a second", "steps": "the fleet's steps a second"}
FRAME = b"\x1b[?2026h"


def cpu_seconds(pid: int) -> float:
    """With that of the threads and the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def watch(screen: Console, pid: int, server: fleet.Taskmaster, seconds: int, keys: str) -> table.Row:
    screen.shown = b""
    began, cpu, steps = time.monotonic(), cpu_seconds(pid), server.steps.total()
    while (took := time.monotonic() - began) < seconds:
        screen.type(keys)
        screen.rest(0.5 if keys == "" else 0.2)
    return {
        "cpu": round(100 * (cpu_seconds(pid) - cpu) / took, 1),
        "frames": round(screen.shown.count(FRAME) / took, 1),
        "steps": round((server.steps.total() - steps) / took),
    }


def main() -> None:
    parser = arena.options("top", __doc__)
    parser.add_argument("--sessions", type=arena.positive, default=200, help="default: %(default)s")
    parser.add_argument(
        "--seconds", type=arena.positive, default=24, help="for each row (default: %(default)s)"
    )
    options = parser.parse_args()
    with arena.project(20) as project:
        tiller = arena.Contestant(agents.tiller(options.tiller), project)
        try:
            with fleet.Taskmaster() as server:
                threading.Thread(target=server.serve_forever, daemon=True).start()
                fleet.set_to_work(tiller, server, options.sessions, fleet.STEPS_BEFORE_WEIGHING)
                others = set(processes.children(os.getpid()))
                with console(tiller, [str(options.tiller), "top"]) as screen:
                    screen.wait_for(f"{options.sessions} working")
                    (pid,) = set(processes.children(os.getpid())) - others
                    rows = {
                        name: watch(screen, pid, server, options.seconds, keys)
                        for name, keys in [("left alone", ""), ("five keys a second", "j")]
                    }
                    fleet.seconds(tiller, "node", "stop")
                    server.shutdown()
        finally:
            processes.end_descendants()
    table.show(rows, HEADINGS, as_json=options.json)


if __name__ == "__main__":
    main()
