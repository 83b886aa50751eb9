"""PostgreSQL, sshd and Temporal on the private loopback. They end with this process's other descendants."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

PASSWORD = "a-password-for-the-benchmark"
POSTGRES_URL = f"postgres://ann:{PASSWORD}@127.0.0.1/postgres"
TEMPORAL_PORT, SSH_PORT = 7300, 2222
QUIET = subprocess.DEVNULL


def start(command: list[str | Path], folder: Path, port: int) -> int:
    """Returns the server's process id, once it listens."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    server = subprocess.Popen(command, cwd=folder, env=environment, stdout=QUIET, stderr=QUIET)
    while server.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return server.pid
        time.sleep(0.05)
    raise SystemExit(f"error: nothing came to listen on port {port}")


class Postgres:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        # It refuses to run as root.
        nobody = ["unshare", "--map-user", "65534", "--map-group", "65534"]
        (folder / "password").write_text(PASSWORD)
        access = ["-U", "ann", "--pwfile", "password", "--auth", "scram-sha-256"]
        subprocess.run([*nobody, programs / "initdb", *access, "data"], cwd=folder, check=True, stdout=QUIET)
        start([*nobody, programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""], folder, 5432)
        while subprocess.run([programs / "pg_isready", "-qh", "127.0.0.1"], check=False).returncode:
            time.sleep(0.05)

    def sql(self, text: str) -> str:
        return subprocess.check_output([self.programs / "psql", POSTGRES_URL, "-Atqc", text], text=True)


def sshd(programs: Path, folder: Path) -> Path:
    """Returns a folder with an `ssh` for which the hosts `fresh` and `shared` lead to the server."""
    for key in ("host", "user"):
        subprocess.run([programs / "ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    files = {
        "passwd": f"ann:x:1000:1000::{folder}:/bin/sh\n",
        "known": f"far {(folder / 'host.pub').read_text()}",
        "sshd_config": f"ListenAddress 127.0.0.1:{SSH_PORT}\nHostKey {folder}/host\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nPidFile none\nPerSourcePenalties no\n",
        "ssh_config": f"Host shared\nControlMaster auto\nControlPath {folder}/link\nControlPersist 1m\n"
        f"Host *\nHostName 127.0.0.1\nPort {SSH_PORT}\nUser ann\nHostKeyAlias far\nIdentitiesOnly yes\n"
        f"IdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\n",
        "ssh": f'#!/bin/sh\nexec {programs}/ssh -F {folder}/ssh_config "$@"\n',
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "ssh").chmod(0o755)
    serve = 'mount --bind passwd /etc/passwd && exec unshare --map-user 1000 --map-group 1000 "$@"'
    own_user = ["unshare", "--mount", "sh", "-c", serve, "sh"]
    start([*own_user, programs / "sshd", "-Df", "sshd_config"], folder, SSH_PORT)
    return folder


def temporal(program: Path, folder: Path) -> int:
    address = ["--ip", "127.0.0.1", "--port", str(TEMPORAL_PORT)]
    return start([program, "server", "start-dev", "--headless", *address], folder, TEMPORAL_PORT)
