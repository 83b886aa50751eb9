"""Weighs a node full of busy sessions, and times `session list`, `session create` and a hold."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median, quantiles

from . import agents, arena, processes, repository, table
from .model import Exchange, Script, Server
from .wires import Call, Reply

THINKING_SECONDS = 1
STEPS_BEFORE_WEIGHING = 12
LISTINGS = 40
HELD_SESSIONS = 20
HEADINGS = {"figure": "measured", "rival": "rival", "ratio": "ratio"}


class Taskmaster(Server):
    """Has every session write a file and run a command by turns, without end."""

    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(Script(0))
        self.steps: Counter[str] = Counter()

    def reply_to(self, exchange: Exchange) -> Reply:
        task = exchange.body["messages"][1]["content"]
        self.steps[task] += 1
        step = self.steps[task]
        write = Call("write", json.dumps({"path": f"step-{step}.txt", "content": task}))
        command = Call("shell", json.dumps({"command": f"cat step-{step - 1}.txt >> all.txt; wc -c all.txt"}))
        time.sleep(THINKING_SECONDS)
        return Reply(next(self.numbers), "", write if step % 2 else command)


def seconds(tiller: arena.Contestant, *arguments: str) -> float:
    started = time.monotonic()
    command = [tiller.agent.command[0], *arguments]
    subprocess.run(command, cwd=tiller.project, env=tiller.environment, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started


def proportional_mib() -> float:
    """The PSS of the node and of every process beneath it."""
    total = 0
    for pid in processes.descendants(os.getpid()):
        with suppress(*processes.GONE):
            total += sum(
                map(int, re.findall(r"^Pss: *(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M))
            )
    return total / 1024


def set_to_work(tiller: arena.Contestant, server: Taskmaster, sessions: int, steps: int) -> None:
    """Returns once each session has taken this many steps."""
    seconds(tiller, "config", "set", "fleet.max_sessions", str(sessions))
    for number in range(sessions):
        task = ["--message", f"task {number}", "--approval", "auto", "--max-steps", "9999"]
        seconds(tiller, "session", "create", *task)
    deadline = time.monotonic() + arena.PATIENCE_SECONDS
    while len(server.steps) < sessions or min(server.steps.values()) < steps:
        if time.monotonic() > deadline:
            sys.exit(f"error: of {sessions} sessions, some stopped working")
        time.sleep(0.5)


def under_load(tiller: arena.Contestant, sessions: int) -> dict[str, table.Row]:
    with Taskmaster() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        set_to_work(tiller, server, sessions, STEPS_BEFORE_WEIGHING)
        before, started = server.steps.copy(), time.monotonic()
        listings = []
        for _ in range(LISTINGS):
            listings.append(1000 * seconds(tiller, "session", "list"))
            time.sleep(0.2)
        steps = server.steps - before
        rate, memory = steps.total() / (time.monotonic() - started), proportional_mib()
        seconds(tiller, "node", "stop")
        server.shutdown()
    return {
        "sessions that kept working": {"figure": len(steps)},
        "steps a second, all together": {"figure": round(rate)},
        "PSS a session, MiB": {"figure": round(memory / sessions, 2)},
        "session list, median ms": {"figure": round(median(listings), 1)},
        "session list, p95 ms": {"figure": round(quantiles(listings, n=20)[-1], 1)},
    }


def braking(tiller: arena.Contestant) -> table.Row:
    """From the start of `hold place --stop` until every session has stopped and been committed."""
    with Taskmaster() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        set_to_work(tiller, server, HELD_SESSIONS, steps=3)
        hold = ["hold", "place", "--project", ".", "--stop", "--reason", "a benchmark"]
        command = [tiller.agent.command[0], *hold, "--dry-run"]
        preview = subprocess.check_output(command, cwd=tiller.project, env=tiller.environment, text=True)
        took = seconds(tiller, *hold, "--confirm", preview)
        seconds(tiller, "node", "stop")
        server.shutdown()
    return {"figure": round(took, 2)}


def creating(tiller: arena.Contestant, repeat: int) -> table.Row:
    seconds(tiller, "node", "start")
    pairs = []
    for number in range(repeat):
        started = time.monotonic()
        repository.git(tiller.project, "worktree", "add", "--quiet", f"../rival-{number}")
        pairs.append((time.monotonic() - started, seconds(tiller, "session", "create")))
    seconds(tiller, "node", "stop")
    git, own = (median(times) for times in zip(*pairs, strict=True))
    return {"figure": round(own, 2), "rival": round(git, 2), "ratio": round(own / git, 2)}


def main() -> None:
    parser = arena.options("fleet", __doc__, files=50_000)
    parser.add_argument("--sessions", type=int, default=200, help="how many at once (default: %(default)s)")
    options = parser.parse_args()
    agent = agents.tiller(options.tiller)
    try:
        with arena.project(20) as project:
            rows = under_load(arena.Contestant(agent, project), options.sessions)
        with arena.project(20) as project:
            rows[f"a hold stops {HELD_SESSIONS} sessions, s"] = braking(arena.Contestant(agent, project))
        with arena.project(options.files) as project:
            rows["session create, s"] = creating(arena.Contestant(agent, project), options.repeat)
    finally:
        processes.end_descendants()
    table.show(rows, HEADINGS, as_json=options.json)


if __name__ == "__main__":
    main()
