"""The manual's certificates pass the checks of Python 3.13, and the error for others names it."""

import re
import sys

import pytest

from tests.support import strict_tls
from tests.support.nodes import wait_for
from tests.support.tools import ROOT, require, run

pytestmark = [pytest.mark.processes, pytest.mark.tools]

HEADING = "Making certificates"
PLAIN_RECIPE = """
openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -subj /CN=ca
openssl req -newkey rsa:2048 -nodes -keyout node.key -out node.csr -subj /CN=node
printf 'subjectAltName=IP:127.0.0.1\nauthorityKeyIdentifier=keyid\n' > node.ext
openssl x509 -req -in node.csr -CA ca.pem -CAkey ca.key -CAcreateserial -extfile node.ext \
    -out node.pem
"""


def two_nodes(cluster, folder, recipe):
    """The second has the first as its seed."""
    require("openssl")
    run("sh", "-ec", recipe, cwd=folder)
    files = {"cert": "node.pem", "key": "node.key", "ca": "ca.pem"}
    options = [f"--tls-{option}={folder / name}" for option, name in files.items()]
    return cluster.start_many(2, *options, "--cycle", 2, python=(strict_tls.__file__,))


def status(node, folder):
    command = [sys.executable, strict_tls.__file__, "status", "--node", node.url]
    return run(*command, "--tls-ca", folder / "ca.pem", check=False)


def test_the_manuals_recipe_serves_peers_and_clients(cluster, tmp_path):
    manual = (ROOT / "docs/security.md").read_text()
    recipe = re.search(rf"# {HEADING}\n.*?```sh\n(.*?)```", manual, re.DOTALL)[1]
    _, second = two_nodes(cluster, tmp_path, recipe)
    second.tls = strict_tls.strict_context(cafile=tmp_path / "ca.pem")
    wait_for(lambda: second.get("/v1/peers")["peers"])
    assert status(second, tmp_path).returncode == 0


def test_an_authority_without_key_usage_is_named_with_the_recipe(cluster, tmp_path):
    first, second = two_nodes(cluster, tmp_path, PLAIN_RECIPE)
    by_node = wait_for(lambda: re.search("TLS failed.*", second.log))[0]
    for complaint in (by_node, status(first, tmp_path).stderr):
        assert "does not include key usage" in complaint
        assert f'"{HEADING}" in docs/security.md' in complaint
