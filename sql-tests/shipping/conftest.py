"""What Oribi ships besides its code: the manual, the packages and docker/. ORIBI_BINARY names the binary."""

import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
BINARY = Path(os.environ["ORIBI_BINARY"])
# Where `./x setup` puts them.
TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "oribi"
PROMETHEUS = TOOLS / "prometheus/usr/bin"
PATIENCE_SECONDS = 120


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE_SECONDS, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def eventually(holds, explain):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (outcome := holds()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)
    return outcome


def loopback_address():
    """One of a test's own, on which the usual ports are free."""
    return "127.{}.{}.{}".format(*(random.SystemRandom().randint(1, 254) for _ in range(3)))


class Process:
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self.child = subprocess.Popen(command, start_new_session=True, **streams, **options)

    def await_text(self, text):
        eventually(lambda: self.child.poll() is not None or text in self.log.read_text(), self.log.read_text)
        assert text in self.log.read_text(), self.log.read_text()
        return self.log.read_text()

    def await_success(self):
        eventually(lambda: self.child.poll() is not None, self.log.read_text)
        assert self.child.returncode == 0, self.log.read_text()

    def stop(self):
        """Also ends what it left in the background."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()


class Sandbox:
    """A folder that is the home of the processes started in it, which get none of the user's variables."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {"HOME": str(folder), "PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true"}
        self.processes = []

    def start(self, *command, folder=None, **variables):
        log = self.folder / f"log-{len(self.processes)}"
        self.processes.append(Process(command, log, cwd=folder or self.folder, env=self.environment | variables))
        return self.processes[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.stop()


@pytest.fixture
def sandbox(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox
