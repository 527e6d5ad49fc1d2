"""The Spark cluster of the tests, and its processes."""

import subprocess

MASTER = "local-cluster[2,1,1024]"
# The quick compiler alone halves the CPU time of so short a life.
_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
CONF = {"spark.driver.extraJavaOptions": _JVM, "spark.executor.extraJavaOptions": _JVM}


def descendants(pid):
    """The command line of each process that `pid` started, directly or not, by its id."""
    table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
    rows = [line.split(None, 2) for line in table.splitlines()]
    found, parents = {}, {pid}
    while children := {int(child): args for child, parent, args in rows if int(parent) in parents}:
        found |= children
        parents = set(children)
    return found


def executors_of(pid):
    return [child for child, args in descendants(pid).items() if "GrainedExecutorBackend" in args]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
