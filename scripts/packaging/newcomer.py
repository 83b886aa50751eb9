"""Has an ordinary user with an empty home fix the example with Tiller: newcomer.py BIN EXAMPLE"""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

BUG, FIX = "person <= odd_cents", "person < odd_cents"


class Model(BaseHTTPRequestHandler):
    """Mends the bug, and then says so."""

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        edit = {"name": "edit", "arguments": json.dumps({"path": "ledger.py", "old": BUG, "new": FIX})}
        has_edited = any(message["role"] == "tool" for message in asked["messages"])
        message = {"content": "Fixed."} if has_edited else {"tool_calls": [{"id": "1", "function": edit}]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Only the result is of interest."""


def work(programs: str, example: str, scratch: Path, port: int) -> None:
    home, project = scratch / "home", shutil.copytree(example, scratch / "project")
    home.mkdir()
    user: dict[str, Any] = {}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in [scratch, *scratch.rglob("*")]:
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
    variables = {"HOME": str(home), "PATH": f"{programs}:/usr/local/bin:/usr/bin:/bin"}
    variables |= {"TILLER_BASE_URL": f"http://127.0.0.1:{port}/v1", "TILLER_MODEL": "scripted"}

    def tiller(*arguments: str, leaves: str) -> None:
        command = ["tiller", *arguments]
        ran = subprocess.run(
            command, cwd=project, env=variables, input="", capture_output=True, text=True, **user
        )
        if ran.returncode != 0 or leaves not in (project / "ledger.py").read_text():
            sys.exit(f"error: {command} exited {ran.returncode}:\n{ran.stdout}{ran.stderr}")

    # Only a verified turn exits 0.
    tiller("run", "Fix the failing test", "--approval", "auto", leaves=FIX)
    tiller("undo", leaves=BUG)
    print(f"ok: {programs}/tiller verified a fix and undid it, as user {user.get('user', os.geteuid())}")


def main(programs: str, example: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        work(programs, example, Path(scratch), server.server_port)


if __name__ == "__main__":
    main(*sys.argv[1:])
