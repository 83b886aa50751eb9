"""Times each view of the dashboard in Chromium, and the reports behind them, on millions of events."""

import argparse
import json
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from . import arena, history, processes, table
from .profile import Profile

HEADINGS = {"first": "first, ms", "data": "data, ms", "shown": "shown, ms"}
LONG = f"sessions/{history.LONG}"
SPIKE = datetime.now(UTC).date() - timedelta(days=2)
VIEWS = {
    "overview, 30 days": "",
    "overview, 24 hours": "?range=24h",
    "overview, all": "?range=all",
    "from a spike to its session": f"spike?by=tokens&since={SPIKE}T00:00Z&until={SPIKE}T23:59Z",
    "sessions": "sessions",
    "sessions that failed": "sessions?outcome=failed",
    "search for a word": f"sessions?q={history.WORDS[0]}",
    "search for the start of 300 words": "sessions?q=c*",
    "a session of 10,000 events": LONG,
    "its 400th turn": f"{LONG}?turn=400",
    "its waterfall": f"{LONG}?tab=waterfall",
    "fleet": "fleet",
    "findings": "findings",
    "memory": "memory",
    "traces": "traces",
    "a trace": f"traces/{1:032x}",
}
REPORTS = ["usage", "usage --by session", "metrics summary", "metrics trends"]
# A view is quick, so it is opened this many times more.
QUICK = 3


def report_ms(profile: Profile, command: str) -> float:
    began = time.monotonic()
    profile.ask(*command.split())
    return 1000 * (time.monotonic() - began)


def views(profile: Profile, options: argparse.Namespace) -> dict[str, table.Row]:
    plan = {"link": profile.ask("dashboard")["link"], "views": VIEWS, "repeat": options.repeat * QUICK}
    plan |= {"chromium": options.chromium, "playwright": options.playwright}
    command = ["node", str(Path(__file__).with_name("views.mjs")), json.dumps(plan)]
    timed = json.loads(subprocess.check_output(command, env=profile.environment))
    return {
        name: {"first": round(first["data"])} | {key: round(median(it[key] for it in rest)) for key in first}
        for name, (first, *rest) in timed.items()
    }


def main() -> None:
    parser = arena.options("dashboard", __doc__)
    parser.add_argument("--events", type=arena.positive, default=5_000_000, help="default: %(default)s")
    parser.add_argument(
        "--days", type=arena.positive, default=365, help="that they span (default: %(default)s)"
    )
    for name in ("--chromium", "--playwright"):
        parser.add_argument(name, help=argparse.SUPPRESS)
    options = parser.parse_args()
    with arena.project(1) as project:
        profile = Profile(options.tiller, project)
        profile.ask("import")
        history.write(profile.home / "tiller/tiller.db", options.events, options.days, 10_000)
        profile.ask("import")
        rows: dict[str, table.Row] = {}
        for command in REPORTS:
            first, *rest = (report_ms(profile, command) for _ in range(options.repeat * QUICK + 1))
            rows[f"`tiller {command}`"] = {"first": round(first), "data": round(median(rest))}
        try:
            rows |= views(profile, options)
        finally:
            processes.end_descendants()
    table.show(rows, HEADINGS, as_json=options.json)


if __name__ == "__main__":
    main()
