"""`dkde demo --incident`: tell the story, and ask its questions with the real commands."""

import json
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from textwrap import indent

import click

from dkde_node._cli.printing import counted, moment, print_json, remark
from dkde_node._cli.running.demo_display import command_as_typed
from dkde_node._client.client import Client
from dkde_node._demo import fleet
from dkde_node._demo.incident import PAST_S, STREAM, Incident
from dkde_node._demo.processes import local_cluster
from dkde_node._errors import DkdeError

_QUESTIONS = {
    "What is slow?": "quantiles 0.5 0.99 --by route,version --last 15m",
    "Since when?": f"quantiles 0.5 0.99 --where route={fleet.BAD_ROUTE} --last 10m --step 1m",
    "Which host?": "odd-nodes --last 15m",
}


def play(
    cycle_s: float, port: int, environment: dict[str, str], *, as_json: bool, then_exit: bool
) -> None:
    hosts = list(fleet.CALLS_PER_S)
    remark(f"Starting a node for each of the hosts {', '.join(hosts)}.")
    with ExitStack() as running:
        cluster = running.enter_context(
            local_cluster(len(hosts), cycle_s, port, environment, hosts)
        )
        urls = dict(zip(hosts, cluster.urls, strict=True))
        clients = {host: running.enter_context(Client(url)) for host, url in urls.items()}
        incident = Incident(clients, cycle_s)
        calls = counted(incident.backfill(), "call")
        remark(f"Gave them their last {PAST_S // 60} minutes at once: {calls}. More keep coming.")
        remark(
            f"At {moment(incident.deployed_at)}, {fleet.BAD_HOST} got version {fleet.BAD_VERSION}, "
            f"which times out on 1 in {1 / fleet.FAILING_SHARE:.0f} calls of {fleet.BAD_ROUTE}."
        )
        incident.play_until_noticed()
        cluster.children[hosts.index(fleet.BAD_HOST)].process.kill()
        remark(f"The fleet has noticed. Now {fleet.BAD_HOST} is killed, and its memory is gone.")
        incident.play_without_bad_host()
        with suppress(KeyboardInterrupt):
            (_print_document if as_json else _print_answers)(incident, urls, environment)
            if then_exit:
                remark("Stopping the nodes. Without --exit they stay up.")
            else:
                remark("The other hosts go on serving. Press Ctrl-C to stop the nodes.")
                incident.play_on()


def _print_answers(incident: Incident, urls: dict[str, str], environment: dict[str, str]) -> None:
    (host, url), command = next(iter(urls.items())), command_as_typed()
    click.echo(
        f"\nAny of the other {incident.hosts} nodes can answer. These commands ask {host}:\n"
    )
    click.echo(f"  export DKDE_NODE={url} DKDE_STREAM={STREAM}")
    for question, arguments in _QUESTIONS.items():
        click.echo(f"\n{question}\n\n  {command} {arguments}\n")
        click.echo(indent(_output_of(arguments, url, environment), "  "), nl=False)
    click.echo(
        f"\nThe fleet still has {incident.surviving_rows():,.0f} of the "
        f"{incident.bad_version_rows:,} calls that {fleet.BAD_HOST} served with "
        f"{fleet.BAD_VERSION}.\nOnly those that came after its last round are lost.\n\n"
        f"  dashboard  {_dashboard(url)}\n"
        f"  timeline   {command} plot --by route --last 30m --step 1m\n"
    )


def _print_document(incident: Incident, urls: dict[str, str], environment: dict[str, str]) -> None:
    url = next(iter(urls.values()))
    questions = [
        {
            "question": question,
            "command": f"dkde {arguments}",
            "answer": json.loads(_output_of(f"{arguments} --json", url, environment)),
        }
        for question, arguments in _QUESTIONS.items()
    ]
    print_json(
        {
            "stream": STREAM,
            "nodes": [
                {"name": n, "url": u, "killed": n == fleet.BAD_HOST} for n, u in urls.items()
            ],
            "deployed_at": incident.deployed_at,
            "bad_version_rows": incident.bad_version_rows,
            "surviving_rows": incident.surviving_rows(),
            "dashboard": _dashboard(url),
            "questions": questions,
        }
    )


def _output_of(arguments: str, url: str, environment: dict[str, str]) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "dkde_node", *shlex.split(arguments)],
        env=environment | {"DKDE_NODE": url, "DKDE_STREAM": STREAM},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise DkdeError(f"`dkde {arguments}` failed: {done.stderr}")
    for line in done.stderr.splitlines():
        if line.startswith(("Note", "Warning")):
            remark(line)
    return done.stdout


def _dashboard(url: str) -> str:
    return f"{url}/#last=900"
