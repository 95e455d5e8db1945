"""`dkde keygen`."""

import json
import secrets

import click


@click.command(
    epilog="""\b
Example:
  (umask 077; dkde keygen > cluster.key; dkde keygen > api.token)"""
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def keygen(as_json: bool) -> None:
    """Print a new secret, good as a cluster key or an API token."""
    secret = secrets.token_hex(32)
    click.echo(json.dumps({"secret": secret}) if as_json else secret)
