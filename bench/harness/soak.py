"""Keeps a node at work, and fails if its memory, descriptors, threads or processes grow."""

import json
import random
import sys
import threading
import time
from pathlib import Path
from statistics import median

from . import arena, ingest, processes, table
from .model import Exchange, Script, Server
from .profile import Profile
from .wires import Call, Reply

# By how much each figure may end above where it stood once the node was warm. SQLite's caches fill slowly.
SLACK = {"private memory, MiB": 8, "descriptors": 2, "threads": 2, "processes": 0}
HEADINGS = {"warm": "second fifth", "middle": "third", "late": "fourth", "last": "last", "peak": "peak"}
SETTLING_SECONDS = 1


class Worker(Server):
    """In each turn it writes a file, leaves a command running, and says that it is done."""

    def reply_to(self, exchange: Exchange) -> Reply:
        number, messages = next(self.numbers), exchange.body["messages"]
        if messages[-1]["role"] == "user":
            return Reply(number, "", Call("write", json.dumps({"path": f"{number}.txt", "content": "text"})))
        if messages[-2]["tool_calls"][0]["function"]["name"] == "write":
            return Reply(number, "", Call("shell", json.dumps({"command": "sleep 600", "background": True})))
        return Reply(number, "All done.")


def work(tiller: Profile, url: str, name: str, sessions: int) -> None:
    """The whole lives of some sessions, of two turns each, while telemetry and a hook come in."""
    names = [f"{name}-{number}" for number in range(sessions)]
    for session in names:
        tiller.ask(
            "session", "create", "--name", session, "--message", "go", "--approval", "auto", "--check", "true"
        )
        tiller.ask("session", "send", session, "again")
    ingest.send_seconds(url, [ingest.batch(random.Random(name))[0]])
    for event in ("SessionStart", "UserPromptSubmit", "SessionEnd"):
        payload = {"session_id": name, "cwd": str(tiller.project), "hook_event_name": event, "prompt": "go"}
        tiller.start("hook", "claude-code").communicate(json.dumps(payload))
    for session in names:
        waited = tiller.start("session", "wait", session, "--timeout", f"{arena.PATIENCE_SECONDS}s")
        said = waited.communicate()
        if waited.returncode != 0:
            sys.exit(f"error: {session} was not verified: {said}")
        tiller.ask("session", "archive", session)


def weigh(node: int) -> list[float]:
    counts = (len(list(Path(f"/proc/{node}/{folder}").iterdir())) for folder in ("fd", "task"))
    return [ingest.mib(node, "RssAnon"), *counts, len(list(processes.descendants(node)))]


def soak(tiller: Profile, seconds: float, pace: float, sessions: int) -> list[list[float]]:
    """The figures after each round, when nothing is at work."""
    node, samples = tiller.ask("node", "start"), list[list[float]]()
    end = time.monotonic() + seconds
    while (began := time.monotonic()) < end or len(samples) < 5:
        work(tiller, node["url"], f"round-{len(samples)}", sessions)
        time.sleep(max(SETTLING_SECONDS, began + pace - time.monotonic()))
        samples.append(weigh(node["pid"]))
    return samples


def main() -> None:
    parser = arena.options("soak", __doc__, files=200)
    parser.add_argument("--minutes", type=float, default=20, help="default: %(default)s")
    parser.add_argument("--pace", type=float, default=10, help="seconds to a round (default: %(default)s)")
    parser.add_argument(
        "--sessions", type=arena.positive, default=2, help="in a round (default: %(default)s)"
    )
    options = parser.parse_args()
    with arena.project(options.files) as project, Worker(Script(0)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            samples = soak(
                Profile(options.tiller, project), 60 * options.minutes, options.pace, options.sessions
            )
        finally:
            processes.end_descendants()
    rows: dict[str, table.Row] = {"sessions": {"last": len(samples) * options.sessions}}
    grown = []
    for (name, slack), series in zip(SLACK.items(), zip(*samples, strict=True), strict=True):
        fifths = [median(series[len(series) * at // 5 : len(series) * (at + 1) // 5]) for at in range(1, 5)]
        rows[name] = {
            key: round(value, 1) for key, value in zip(HEADINGS, [*fifths, max(series)], strict=True)
        }
        grown += [name] if fifths[-1] > fifths[0] + slack else []
    table.show(rows, HEADINGS, as_json=options.json)
    if grown:
        sys.exit(f"error: these grew: {'; '.join(grown)}")


if __name__ == "__main__":
    main()
