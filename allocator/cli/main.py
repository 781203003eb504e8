"""The commands. Each imports what it needs when it runs, so that all of them start quickly."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allocator.cli import apply, discovery, events, logs, operate, simulate, state
from allocator.cli.options import file_or_name, job_file, json_flag, print_json, report
from allocator.master.errors import HomingError
from allocator.master.garbage import collect_rarely
from allocator.spec.errors import JobFileError

if TYPE_CHECKING:
    from allocator.core.status import Status


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except JobFileError as error:
            click.echo(error, err=True)
            ctx.exit(2)
        except BrokenPipeError:
            raise  # click ends quietly
        except (HomingError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="homing")
def main() -> None:
    """Keep stream processors running, on the hosts that hold their state.

    JOB is a job's file or its name.
    """
    collect_rarely()


for module in (apply, discovery, events, logs, operate, simulate, state):
    for command in module.COMMANDS:
        main.add_command(command)


@main.command()
@job_file
@click.option("-v", "--verbose", is_flag=True, help="Log every ask and launch too.")
@click.pass_context
def run(ctx: click.Context, file: Path, verbose: bool) -> None:
    """Run a job in the foreground.

    Ctrl-C or SIGTERM stops it gracefully. A second Ctrl-C skips the grace period.
    With no terminal, SIGHUP applies the file again.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])  # until `Signals` can take it

    from allocator.master.signals import has_terminal

    reloads = not has_terminal()

    from allocator.spec.load import load

    spec = load(file)

    from allocator.cli import starting

    outcome = starting.run(spec, verbose, file if reloads else None)
    ctx.exit(outcome is not None and outcome["state"] == "failed")


@main.command()
@job_file
@click.option("--wait", is_flag=True, help="Wait until the job ends, and exit as it does.")
@json_flag
@click.pass_context
def submit(ctx: click.Context, file: Path, wait: bool, as_json: bool) -> None:
    """Run a job's master in a YARN container."""
    from allocator.cli import starting
    from allocator.spec.load import load

    spec = load(file)
    if spec.cluster.type != "yarn":
        raise click.UsageError('submit needs cluster.type = "yarn"; use `homing run` for this job')
    status = starting.submit(spec, wait)
    _show(status, as_json)
    ctx.exit(status["state"] == "failed")


@main.command(hidden=True)
def attempt() -> None:
    """The master, in the container that `submit` starts."""
    from allocator.cli import starting

    starting.attempt()


@main.command()
@job_file
@click.option("--offline", is_flag=True, help="Do not ask a YARN job's cluster.")
@json_flag
def check(file: Path, offline: bool, as_json: bool) -> None:
    """Validate a job file, and print its settings and backoff schedule.

    For a YARN job, also ask the cluster whether it could run.
    """
    from allocator.cli import schedule
    from allocator.spec.load import load
    from allocator.spec.render import render

    spec, findings = load(file), []
    if spec.cluster.type == "yarn" and not offline:
        from allocator.cli.yarn import with_connection
        from allocator.master import index
        from allocator.master.yarn import preflight

        place = index.place_of(spec.name, spec.cluster)
        findings = with_connection(place, lambda connection: preflight.check(spec, connection))
    if as_json:
        settings, delays = spec.model_dump(mode="json"), schedule.delays(spec.backoff)
        print_json({"settings": settings, "backoff_seconds": delays, "cluster": findings})
    else:
        click.echo(f"{render(spec)}\n{schedule.describe(spec.backoff)}")
        click.echo("".join(f"\n# {finding}" for finding in findings), nl=bool(findings))


@main.command()
@click.argument("file", metavar="[JOB.toml]", type=click.Path(path_type=Path), required=False)
@click.option("-a", "--all", "ended", is_flag=True, help="Also list jobs that have ended.")
@json_flag
def ls(file: Path | None, ended: bool, as_json: bool) -> None:
    """List your jobs, or with a YARN job's file, those on its cluster."""
    from allocator.cli import listing

    rows = listing.rows(file, ended)
    report(rows, as_json, listing.describe(rows))


@main.command()
def schema() -> None:
    """Print the job file's JSON Schema, for editors."""
    from allocator.spec.render import schema

    print_json(schema())


@main.command()
@file_or_name
@json_flag
def status(job: str, as_json: bool) -> None:
    """Show what each processor is doing, and why."""
    from allocator.cli.find import find

    _show(find(job).status(), as_json)


@main.command()
@file_or_name
@click.option("--force", is_flag=True, help="No grace period, and no need of a live master.")
@json_flag
def stop(job: str, force: bool, as_json: bool) -> None:
    """Stop a job gracefully, and wait until it has ended. Its state is kept."""
    from allocator.cli.find import find

    status = find(job).stop(force, brief=not as_json)
    report(status, as_json, f"{status['name']} has ended ({status['state']})")


@main.command()
@file_or_name
@click.argument("size")
@json_flag
def quota(job: str, size: str, as_json: bool) -> None:
    """Change the local cluster's quota of memory, until the job ends."""
    from allocator.cli.find import find
    from allocator.spec.units import parse_size

    try:
        memory = parse_size(size)
    except ValueError as error:
        raise click.BadParameter(f"{size!r} {error}", param_hint="SIZE") from None
    report(find(job).post("quota", memory=memory), as_json, f"the quota is {size}")


@main.command()
@file_or_name
def failover(job: str) -> None:
    """Have YARN replace a submitted job's master now, as when its host is silent.

    This counts as one of the master's failures.
    """
    from allocator.cli.find import find

    find(job).fail_over()
    click.echo("YARN is starting a new master")


@main.group()
def host() -> None:
    """Rehearse a host's failure on the local cluster."""


@host.command()
@file_or_name
@click.argument("name", metavar="HOST")
@click.option("--clean", is_flag=True, help="A planned shutdown, which is no fault.")
@json_flag
def down(job: str, name: str, clean: bool, as_json: bool) -> None:
    """Kill everything on a host, and give it no more. Its state is kept."""
    from allocator.cli.find import find

    report(find(job).post("host", name=name, clean=clean), as_json, f"{name} is down")


@host.command()
@file_or_name
@click.argument("name", metavar="HOST")
@json_flag
def up(job: str, name: str, as_json: bool) -> None:
    """Bring a host back."""
    from allocator.cli.find import find

    report(find(job).post("host", name=name, up=True), as_json, f"{name} is up")


def _show(status: "Status", as_json: bool) -> None:
    from allocator.cli.table import lines

    report(status, as_json, "" if as_json else "\n".join(lines(status)))
