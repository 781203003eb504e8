"""Homing beside Skein, Spark and a bare loop, on the test cluster: python -m benchmarks.peers"""

import argparse
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.peers.bench import Bench, Job, bench
from benchmarks.peers.plot import plot
from benchmarks.peers.results import Results, report
from benchmarks.peers.rows import MODES, ROWS
from benchmarks.peers.systems import SKEIN, SPARK, SYSTEMS, Floor, System
from benchmarks.peers.trials import TRIALS
from tests.cluster import maven

RESULTS = Path(__file__).parents[2] / "docs/peers.json"
WARM_UPS = 4  # or whoever goes first would meet the slowest JVMs
ISOLATED = "PEERS_ISOLATED"  # the pid that has its own network


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    add, names = parser.add_argument, [system.name.lower() for system in SYSTEMS]
    once = ", ".join(name for name, trial in TRIALS.items() if not trial.every_mode)
    add("--systems", nargs="+", choices=names, default=names)
    add("--rows", nargs="+", choices=TRIALS, default=list(TRIALS))
    add("--modes", nargs="+", choices=MODES, default=MODES[::-1], help=f"only the last has {once}")
    add("--samples", type=int, metavar="N", help="of each row; by default 1 to 20, by their cost")
    add("--hadoop", default=maven.DEFAULT_VERSION, metavar="VERSION")
    add(
        "--results",
        type=Path,
        default=RESULTS,
        metavar="FILE",
        help="a run replaces only what it measures, and draws the plot beside it (docs/peers.json)",
    )
    add("--redraw", action="store_true", help="report and plot, and measure nothing")
    options = parser.parse_args()
    if options.samples is not None and not 1 <= options.samples <= 30:
        parser.error("--samples must be from 1 to 30")
    if options.redraw and not options.results.exists():
        parser.error(f"there is no {options.results} to draw")
    if options.results.suffix != ".json" or not options.results.parent.is_dir():
        parser.error("--results must name a .json file in a folder that exists")
    return options


def isolate() -> None:
    """Go on in a network that has only loopback: the peers listen on every address."""
    if not all(map(shutil.which, ["unshare", "ip", "ss"])):
        sys.exit("this needs unshare, ip and ss (on Debian: apt-get install util-linux iproute2)")
    if os.environ.get(ISOLATED) != str(os.getpid()):
        script = 'ip link set lo up && exec "$@"'
        words = ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh", sys.executable]
        words += sys.orig_argv[1:]
        os.execvpe("unshare", words, os.environ | {ISOLATED: str(os.getpid())})


class Run:
    def __init__(self, options: argparse.Namespace, systems: list[System], results: Results):
        self.options, self.systems, self.results = options, systems, results
        self.failures: list[str] = []
        self._began = time.monotonic()

    def mode(self, mode: str, folder: Path) -> None:
        is_last = mode == self.options.modes[-1]
        names = [it for it in TRIALS if it in self.options.rows]
        if not (names := [it for it in names if is_last or TRIALS[it].every_mode]):
            return
        self._say(f"{mode}: starting the cluster")
        with self._noting(f"{mode}: the cluster"), bench(folder, self.options.hadoop, mode) as it:
            with self._noting(f"{mode}: warming the daemons"):
                for _ in range(WARM_UPS):
                    Job(it, Floor(), 24).running()
                    it.clear()
            for name in names:
                takers = {each for row in TRIALS[name].rows for each in ROWS[row].systems}
                for group in TRIALS[name].groups([s for s in self.systems if s.name in takers]):
                    self._trial(it, mode, name, group)

    def _trial(self, bench: Bench, mode: str, name: str, group: list[System]) -> None:
        trial, what = TRIALS[name], f"{mode}: {name}: {', '.join(it.name for it in group)}"
        samples = self.options.samples or (
            trial.peer_samples if group[0].is_peer else trial.samples
        )

        def record(row: str, system: System, sample: float | None) -> None:
            if system.name in ROWS[row].systems:
                self.results.add(mode, row, system.name, sample)

        self._say(what)
        bench.clear()
        for row in trial.rows:
            for system in group:
                self.results.forget(mode, row, system.name)
        try:
            trial.run(bench, group, samples, record)
        except Exception:
            traceback.print_exc()
            if len(group) == 1:
                self.failures.append(what)
            else:
                for system in group:
                    self._trial(bench, mode, name, [system])

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            traceback.print_exc()
            self.failures.append(what)

    def _say(self, text: str) -> None:
        print(f"{time.monotonic() - self._began:4.0f} s  {text}", flush=True)


def measure(options: argparse.Namespace, results: Results) -> list[str]:
    """Returns what failed."""
    cores = len(os.sched_getaffinity(0))
    setup = (
        f"Hadoop {options.hadoop} with three nodes, Skein {SKEIN}, Spark {SPARK}; {cores} cores."
    )
    if results.setup not in (None, setup):
        sys.exit(f"{options.results} is of another setup, so give --results: {results.setup}")
    results.setup = setup
    systems = [system for system in SYSTEMS if system.name.lower() in options.systems]
    maven.jars(options.hadoop)
    for system in systems:
        system.fetch()
    isolate()

    run, scratch = Run(options, systems, results), Path(tempfile.mkdtemp(prefix="peers-"))
    print(f"The logs are in {scratch}, and are removed if all goes well.")
    os.environ["XDG_STATE_HOME"] = str(scratch)  # keeps these jobs out of the user's own list
    for mode in dict.fromkeys(options.modes):
        run.mode(mode, scratch / mode)
    if not run.failures:
        shutil.rmtree(scratch)
    return run.failures


def main() -> None:
    options = parse()
    results = Results(options.results)
    failures = [] if options.redraw else measure(options, results)
    print(*report(results), sep="\n")
    options.results.with_suffix(".svg").write_text(plot(results))
    if failures:
        sys.exit("\n".join(["\nFailed:", *failures]))


if __name__ == "__main__":
    main()
