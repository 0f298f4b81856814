"""Two hosts made of Linux namespaces, with one link between them and none to anything else.

Each has its own network and shared memory. They have no names, and go with their last process.
"""

import os
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

ADDRESSES = "10.0.0.1", "10.0.0.2"
_LINK = "link0", "link1"  # its end on each host
_HOLD = ["sh", "-c", "mount -t tmpfs tmpfs /dev/shm && ip link set lo up && echo up && exec cat"]
_PATH = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}


def wait_until(condition, seconds=300):
    """Counts its naps, so that a machine that is busy or suspended does not fail the test."""
    for _ in range(100 * seconds):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("The run hangs.")


class Job(subprocess.Popen):
    """A command on a host, with all that it prints in a file."""

    def __init__(self, command, log, env):
        with log.open("w") as file:
            super().__init__(command, stdout=file, stderr=file, env=env)
        self.log = log

    @property
    def said(self):
        return self.log.read_text()

    def status(self):
        """The exit status, once it has ended."""
        wait_until(lambda: self.poll() is not None)
        return self.returncode

    def stop(self):
        if self.poll() is None:
            for process in [*psutil.Process(self.pid).children(recursive=True), self]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.wait()


class Hosts:
    def __init__(self, folder):
        self.folder, self.holders, self.jobs = folder, [], []

    def on(self, host):
        """What to put before a command to run it on this host."""
        target = str(self.holders[host].pid)
        return ["nsenter", "-t", target, "-U", "-n", "-m", "--preserve-credentials", "--wd=."]

    def start(self, host, *command, **variables):
        env = os.environ | {"GLOO_SOCKET_IFNAME": _LINK[host], "OMP_NUM_THREADS": "1"} | variables
        log = self.folder / f"job-{len(self.jobs)}.log"
        self.jobs.append(Job([*self.on(host), *map(str, command)], log, env))
        return self.jobs[-1]

    def cut(self):
        """From now on packets are lost, and neither side's connections are closed."""
        self._ip(1, f"link set {_LINK[1]} down")

    def mend(self):
        self._ip(1, f"link set {_LINK[1]} up")

    def build(self):
        self._hold(["unshare", "-r", "-n", "-m"])
        self._hold([*self.on(0), "unshare", "-n", "-m"])
        self._ip(0, f"link add {_LINK[0]} type veth peer {_LINK[1]} netns {self.holders[1].pid}")
        for host, (address, link) in enumerate(zip(ADDRESSES, _LINK, strict=True)):
            self._ip(host, f"address add {address}/24 dev {link}")
            self._ip(host, f"link set {link} up")

    def _hold(self, unshare):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.holders.append(subprocess.Popen([*unshare, *_HOLD], env=os.environ | _PATH, **pipes))
        if not self.holders[-1].stdout.readline():
            raise OSError(self.holders[-1].stderr.read().decode())

    def _ip(self, host, words):
        command = [*self.on(host), "ip", *words.split()]
        done = subprocess.run(command, env=os.environ | _PATH, capture_output=True, text=True)
        if done.returncode:
            raise OSError(done.stderr)


@contextmanager
def two_hosts(folder):
    """`Hosts`, whose logs go to `folder`. The test is skipped where they cannot be made."""
    hosts = Hosts(folder)
    try:
        try:
            hosts.build()
        except OSError as error:
            pytest.skip(f"This system cannot make two linked network namespaces: {error}")
        yield hosts
    finally:
        for job in hosts.jobs:
            job.stop()
            print(job.said)  # shown if the test fails
        for holder in hosts.holders:
            holder.communicate()
