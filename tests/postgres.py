"""A throwaway PostgreSQL on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

PASSWORD = "pa55-w0rd"


class Postgres:
    def __init__(self):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._bin = Path(shutil.which("initdb") or installed[-1]).parent
        self._folder = Path(tempfile.mkdtemp(prefix="guida-postgres-"))
        self._numbers = count()
        # PostgreSQL refuses to run as root.
        self._user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            os.chown(self._folder, self._user, -1)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run(
            "initdb",
            "--no-sync",
            "-U",
            "guida",
            "--pwfile=password",
            "-A",
            "password",
            "-E",
            "UTF8",
            "--no-locale",
        )
        self.start()

    def url(self, database):
        return f"postgresql://guida:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"store{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    @contextmanager
    def behind_pgbouncer(self, url, mode, settings=""):
        """Yields the URL of the same database, through a pooler in that mode."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (self._folder / "users").write_text(f'"guida" "{PASSWORD}"')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_file = users\npool_mode = {mode}\n{settings}"
        )
        command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "pooler.ini"]
        with subprocess.Popen(command, cwd=self._folder, user=self._user, stderr=subprocess.PIPE) as pooler:
            try:
                assert any(b"process up" in line for line in pooler.stderr)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def start(self):
        settings = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "--log", "log", "-o", settings)

    def stop(self, mode="immediate"):
        """By default as a crash would."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._bin / program, *arguments, "-D", "data"]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
