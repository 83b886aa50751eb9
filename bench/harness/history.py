"""Writes a long made-up history straight into a store: sessions, their events, their usage, and traces."""

import json
import random
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from .wires import Json

DAY_MS, QUARTER_MS = 86_400_000, 900_000
PROJECTS, SPANS_IN_TRACE = 20, 8
MODELS = {
    "claude-code": ["claude-opus-4-5", "claude-sonnet-4-5", "claude-haiku-4-5"],
    "codex": ["gpt-5.5", "gpt-5.2-codex"],
    "tiller": ["qwen3-coder"],
}
TOOLS = ["read", "search", "edit", "write", "shell"]
OUTCOMES = ["verified", "unverified", "unchanged", "failed", "interrupted"]
WORDS = [f"{number:x}" for number in random.Random(1).sample(range(1 << 24), 5000)]
LONG = "the-long-session"


class History:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db, self.random, self.clock = db, random.Random(1), 0

    def text(self, words: int) -> str:
        return " ".join(self.random.choices(WORDS, k=words))

    def turn(self, session: str, number: int, model: str) -> Iterator[Json]:
        between, steps = self.random.randrange, self.random.randrange(2, 18)
        self.clock += between(5000, 120_000)
        yield {"type": "turn_started", "prompt": self.text(12), "intent": "work", "continues": False}
        for step in range(steps):
            took, tool = int(self.random.lognormvariate(8, 0.8)), self.random.choice(TOOLS)
            usage = {"input": between(900), "cache_read": min(9000 * number + 1100 * step, 150_000)}
            usage |= {"cache_write": 0, "output": between(20, 1500)}
            call = {"id": f"c{step}", "name": tool, "arguments": f'{{"path":"src/{self.text(1)}.py"}}'}
            timing = {"timing": {"first_token_ms": took // 4, "total_ms": took}}
            self.clock += took
            reply = {"text": self.text(4), "calls": [call]}
            yield {"type": "replied", "model": model, "reply": reply, "usage": usage} | timing
            self.clock += between(2000)
            result = {"call": call["id"], "name": tool, "text": self.text(10), "ok": between(12) > 0}
            yield {"type": "tool_answered", "result": result}
        end = {
            "session": session,
            "turn": number,
            "outcome": self.random.choice(OUTCOMES),
            "reason": "made up",
        }
        end |= {"answer": "", "changed": [f"src/{self.text(1)}.py"], "steps": steps, "usage": usage}
        yield {"type": "turn_ended", "result": end}

    def session(self, name: str, started: int, least_events: int) -> int:
        """Returns how many events it has."""
        executor, self.clock = self.random.choice(list(MODELS)), started
        model, project = self.random.choice(MODELS[executor]), f"/work/p{self.random.randrange(PROJECTS)}"
        events: list[tuple[str, int, str, str]] = []
        tallies: defaultdict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
        turn = 0
        while len(events) < least_events:
            turn += 1
            for event in self.turn(name, turn, model):
                events.append((name, self.clock, event["type"], json.dumps(event)))
                if usage := event.get("usage"):
                    tier = max(t for t in (0, 32_000, 100_000, 128_000) if t <= usage["cache_read"])
                    sums = tallies[self.clock - self.clock % QUARTER_MS, tier]
                    for place, count in enumerate((1, usage["input"], usage["cache_read"], usage["output"])):
                        sums[place] += count
        number = self.db.execute(
            """INSERT INTO sessions (id, executor, vendor_id, workspace, project, started_at, active_at)
               VALUES (?1, ?2, ?1, x'', ?3, ?4, ?5)""",
            [name, executor, project, started, self.clock],
        ).lastrowid
        self.db.executemany("INSERT INTO events (session, at, kind, body) VALUES (?, ?, ?, ?)", events)
        self.db.executemany(
            "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, 0, ?)",
            [(at, number, model, executor == "tiller", tier, *sums) for (at, tier), sums in tallies.items()],
        )
        return len(events)

    def traces(self, spans: int, now: int) -> None:
        self.db.execute("INSERT INTO otlp_origins VALUES (1, 'shop', '{}', '{}')")
        for number in range(1, spans // SPANS_IN_TRACE + 1):
            self.db.execute("INSERT INTO otlp_traces VALUES (?, ?, NULL)", [number, number.to_bytes(16)])
            start = (now - spans + number) * 10**6
            self.db.executemany(
                "INSERT INTO otlp_spans VALUES (1, ?, NULL, ?, ?, ?, 1, ?, ?, 0, NULL, '{}', NULL, NULL)",
                [
                    (
                        number,
                        span.to_bytes(8),
                        bytes(8) if span else None,
                        self.text(2),
                        start + span,
                        start + 10**8,
                    )
                    for span in range(SPANS_IN_TRACE)
                ],
            )


def write(store: Path, events: int, days: int, long_events: int) -> None:
    """Sessions of about 125 events, spread evenly up to now, and one that is named `LONG`."""
    now = int(time.time() * 1000)
    with closing(sqlite3.connect(store)) as db, db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
        history = History(db)
        written = history.session(LONG, now - 2 * DAY_MS, long_events)
        while written < events:
            started = now - 3_600_000 - int(days * DAY_MS * (1 - written / events))
            written += history.session(f"session-{written}", started, history.random.randrange(10, 220))
        history.traces(events // 12, now)
