"""Times what PostgreSQL, OTLP export, ssh and Temporal add to a task."""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median

from . import arena, processes, repository, servers, table
from .model import Exchange, Script, Server
from .profile import Profile
from .wires import Call, Reply

PARTS = ["turn", "team", "ssh", "queue"]
STEPS, ROUNDS, TASKS, BACKLOG = 10, 21, 30, 1000
EMBEDDER_PORT, DIMENSIONS, TOPICS = 8102, 384, 200
RUN = ["run", "--approval", "auto", "--check", "true"]
COPIED = {
    "sessions": "id || n, machine, executor, root, project, started_at, active_at, events, turns, tokens",
    "metrics": "session || n, turn, started_at, outcome, model, counters, input, cache_read, 0, output",
    "usage": "session || n, at, model, local, tier, responses, input, cache_read, 0, 0, output",
}
Figures = dict[str, float]


class Tasks(Server):
    """Every task runs nine commands, and then writes a file."""

    def reply_to(self, exchange: Exchange) -> Reply:
        number = next(self.numbers)
        step = sum(message["role"] == "tool" for message in exchange.body["messages"]) + 1
        if step > STEPS:
            return Reply(number, "All done.")
        write = Call("write", json.dumps({"path": f"{number}.txt", "content": "done"}))
        command = Call("shell", json.dumps({"command": f"echo step-{step}"}))
        return Reply(number, "", write if step == STEPS else command)


class Embedder(BaseHTTPRequestHandler):
    """A text is near those with the same last word."""

    def do_POST(self) -> None:
        def vector(text: str) -> list[int]:
            topic, own = random.Random(text.split()[-1]), random.Random(text)
            pairs = zip(topic.randbytes(DIMENSIONS), own.randbytes(DIMENSIONS), strict=True)
            return [2 * shared + noise - 382 for shared, noise in pairs]

        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps({"embeddings": [vector(text) for text in texts]}).encode())


def milliseconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return 1000 * (time.monotonic() - started)


def side_by_side(works: dict[str, Callable[[], object]]) -> Figures:
    """The medians of runs that take turns, after one to warm up."""
    rounds = [{name: milliseconds(work) for name, work in works.items()} for _ in range(ROUNDS + 1)]
    return {name: median(times[name] for times in rounds[1:]) for name in works}


class Stage:
    def __init__(self, binary: Path, project: Path) -> None:
        self.binary, self.project = binary, project

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.project.parent))

    def profile(self, **variables: str) -> Profile:
        """With a clone of its own."""
        clone = self.folder() / "project"
        repository.git(self.project, "clone", "--quiet", ".", str(clone))
        profile = Profile(self.binary, clone)
        profile.environment |= variables
        return profile

    def turn(self, postgres: servers.Postgres) -> Figures:
        backend = self.profile()
        endpoint = backend.ask("node", "start")["url"]
        profiles = {
            "a task alone, ms": self.profile(),
            "with PostgreSQL, ms": self.profile(TILLER_POSTGRES_URL=servers.POSTGRES_URL),
            "with OTLP export, ms": self.profile(TILLER_OTLP_ENDPOINT=endpoint),
        }
        figures = side_by_side({name: partial(it.ask, *RUN, "work") for name, it in profiles.items()})
        backend.ask("node", "stop")
        if int(postgres.sql("SELECT count(*) FROM tiller.tool_calls")) != (ROUNDS + 1) * STEPS:
            sys.exit("error: some turns did not reach PostgreSQL")
        return figures

    def team(self, postgres: servers.Postgres, notes: int, sessions: int) -> Figures:
        variables = {"EMBEDDING_BASE_URL": f"http://127.0.0.1:{EMBEDDER_PORT}", "EMBEDDING_MODEL": "topics"}
        ann, bob = self.profile(**variables), self.profile(**variables)
        ann.ask(*RUN, "work")
        texts = (f"Fact {number} is about topic{number % TOPICS}" for number in range(notes))
        ann.start("memory", "add", "--lines").communicate("\n".join(texts))
        ann.ask("memory", "index")
        for profile in (ann, bob):
            profile.environment["TILLER_POSTGRES_URL"] = servers.POSTGRES_URL
        figures = {"notes sent a second": 1000 * notes / milliseconds(lambda: ann.ask("sync"))}
        one = postgres.sql("SELECT min(id) FROM tiller.sessions").strip()
        for name, columns in COPIED.items():
            rows = f"tiller.{name}, generate_series(1, {sessions}) AS n"
            key = "id" if name == "sessions" else "session"
            postgres.sql(f"INSERT INTO tiller.{name} SELECT {columns} FROM {rows} WHERE {key} = '{one}'")
        postgres.sql("VACUUM ANALYZE")
        recall = partial(bob.ask, "memory", "recall", "remind me of topic7")
        if not all(note["text"].endswith("topic7") for note in recall()["items"] or [{"text": ""}]):
            sys.exit("error: the wrong notes were recalled")
        figures |= side_by_side({"recall among the team's notes, ms": recall})
        scans = "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = 'notes_by_meaning'"
        figures["of them through the HNSW index"] = int(postgres.sql(scans))
        usage = partial(bob.ask, "usage", "--team")
        figures["usage --team, first, ms"] = milliseconds(usage)
        return figures | side_by_side({"usage --team, later, ms": usage})

    def ssh(self, programs: Path) -> Figures:
        profile = self.profile(PATH=f"{servers.sshd(programs, self.folder())}:{os.environ['PATH']}")
        for host in ("fresh", "shared"):
            install = ["node", "install", host, "--program", str(self.binary)]
            profile.ask(*install, "--confirm", profile.ask(*install, "--dry-run")["token"])
        bare = ["ssh", "fresh", "true"]
        return side_by_side(
            {
                "session list here, ms": partial(profile.ask, "session", "list"),
                "with --node, ms": partial(profile.ask, "session", "list", "--node", "fresh"),
                "ssh alone, ms": partial(subprocess.run, bare, env=profile.environment, check=True),
                "with --node and ControlMaster, ms": partial(
                    profile.ask, "session", "list", "--node", "shared"
                ),
            }
        )

    def queue(self, program: Path) -> Figures:
        server, origin = servers.temporal(program, self.folder()), self.folder() / "origin.git"
        repository.git(self.project, "clone", "--quiet", "--bare", ".", str(origin))
        submitter, worker = (
            self.profile(TEMPORAL_ADDRESS=f"127.0.0.1:{servers.TEMPORAL_PORT}") for _ in range(2)
        )

        def submit(name: str, count: int, *flags: str) -> None:
            file = self.folder() / name
            file.write_text("".join(f"task {number}\n" for number in range(count)))
            result = submitter.ask(
                "queue", "submit", str(file), "--repo", str(origin), "--check", "true", *flags
            )
            if "--wait" in flags and result["endings"] != {"verified": count}:
                sys.exit(f"error: the tasks ended so: {result['endings']}")

        def server_seconds() -> float:
            return sum(
                spent for thread, spent in processes.thread_seconds().items() if str(server) in thread.parts
            )

        while submitter.start("queue", "list").wait():
            time.sleep(0.1)
        working = worker.start("--json", "worker", "--capacity", "1")
        submit("first", 1, "--wait")
        before = server_seconds()
        figures = {
            "a task through Temporal, ms": milliseconds(lambda: submit("all", TASKS, "--wait")) / TASKS
        }
        figures["of which Temporal's CPU, ms"] = 1000 * (server_seconds() - before) / TASKS
        pages = int(Path(f"/proc/{working.pid}/statm").read_text().split()[1])
        figures["an idle worker, MiB"] = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
        working.terminate()
        working.communicate()
        figures |= side_by_side({"the same task with run, ms": partial(submitter.ask, *RUN, "work")})
        return figures | {
            "tasks submitted a second": 1000 * BACKLOG / milliseconds(lambda: submit("many", BACKLOG))
        }


def main() -> None:
    parser = arena.options("scale", __doc__, files=1000)
    parser.add_argument("--only", choices=PARTS, action="append", help="default: all")
    parser.add_argument("--notes", type=arena.positive, default=20_000, help="default: %(default)s")
    parser.add_argument("--sessions", type=arena.positive, default=100_000, help="default: %(default)s")
    for name in ("--postgres", "--openssh", "--temporal"):
        parser.add_argument(name, type=Path, required=True, help="given by bench/scale")
    options = parser.parse_args()
    parts, figures = options.only or PARTS, Figures()
    with arena.project(options.files) as project:
        stage = Stage(options.tiller, project)
        for server in (Tasks(Script(0)), HTTPServer(("127.0.0.1", EMBEDDER_PORT), Embedder)):
            threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            postgres = servers.Postgres(options.postgres, stage.folder())
            measures: dict[str, Callable[[], Figures]] = {
                "turn": lambda: stage.turn(postgres),
                "team": lambda: stage.team(postgres, options.notes, options.sessions),
                "ssh": lambda: stage.ssh(options.openssh),
                "queue": lambda: stage.queue(options.temporal),
            }
            for part in parts:
                figures |= measures[part]()
        finally:
            processes.end_descendants()
    rows: dict[str, table.Row] = {name: {"figure": round(value, 1)} for name, value in figures.items()}
    table.show(rows, {"figure": "figure"}, as_json=options.json)


if __name__ == "__main__":
    main()
