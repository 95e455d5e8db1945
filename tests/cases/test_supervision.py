"""What a supervisor relies on: SIGHUP reads the files again, and lasting faults exit with 2."""

import os
import signal
import ssl
import subprocess

import pytest
import trustme

from tests.support.nodes import Rest, dkde, wait_for

pytestmark = pytest.mark.processes

TOKEN = "a-token-that-nobody-can-guess"


class TlsFiles:
    def __init__(self, folder):
        self.cert, self.key, self.ca = (folder / name for name in ("cert", "key", "ca"))
        self.options = ["--tls-cert", self.cert, "--tls-key", self.key, "--tls-ca", self.ca]

    def renew(self):
        """Writes all three under a new authority, and returns a context that trusts only it."""
        authority = trustme.CA()
        certificate = authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(self.cert)
        certificate.private_key_pem.write_to_path(self.key)
        authority.cert_pem.write_to_path(self.ca)
        return ssl.create_default_context(cafile=self.ca)


def hang_up(node):
    before = node.log.count("read again")
    node.process.send_signal(signal.SIGHUP)
    wait_for(lambda: node.process.poll() is not None or node.log.count("read again") > before)
    assert node.process.poll() is None


def test_sighup_brings_in_a_new_certificate_authority_and_token(cluster, tmp_path):
    files, token = TlsFiles(tmp_path), tmp_path / "token"
    token.write_text(TOKEN)
    options = [*files.options, "--api-token-file", token, "--cycle", 2]  # patient with handshakes
    old = cluster.start(*options, tls=files.renew(), token=TOKEN)
    old.push([1, 2])

    old.tls, old.token = files.renew(), f"new-{TOKEN}"
    token.write_text(old.token)
    hang_up(old)
    assert Rest(old.url, TOKEN, old.tls).request("GET", "/v1/node").status == 401
    # The new node knows no seed, so the old one must trust it in order to meet it.
    new = cluster.start(*options, tls=old.tls, token=old.token)
    wait_for(lambda: old.ok("POST", "/v1/join", {"address": new.url})["joined"])
    assert old.query(scope="local")["count"] == 2


def test_a_bad_file_at_sighup_leaves_what_was_in_use_and_warns(cluster, tmp_path):
    files = TlsFiles(tmp_path)
    node = cluster.start(*files.options, tls=files.renew())
    another_key = trustme.CA().private_key_pem.bytes()
    for path, bad in [(files.cert, b""), (files.key, another_key), (files.ca, b"half a file")]:
        good = path.read_bytes()
        path.write_bytes(bad)
        hang_up(node)
        assert str(path) in node.warnings
        assert "stay in use" in node.warnings
        path.write_bytes(good)
    hang_up(node)
    assert node.warnings == ""


def test_sighup_while_the_node_starts_is_acted_on_once_it_runs(cluster, tmp_path):
    files, config, rows = TlsFiles(tmp_path), tmp_path / "node.toml", tmp_path / "rows.csv"
    files.renew()
    os.mkfifo(config)
    os.mkfifo(rows)
    node = cluster.launch(*files.options, "--config", config, "--load", rows)
    # Opening a pipe waits for its reader, so each signal comes at a known stage.
    with config.open("w"):
        node.process.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            node.process.wait(0.2)
    with rows.open("w") as pipe:
        node.tls = files.renew()
        node.process.send_signal(signal.SIGHUP)
        pipe.write("1\n2\n")
    assert node.wait_until_listening().query(scope="local")["count"] == 2


def test_a_stream_of_sighups_does_not_spoil_a_clean_stop(cluster):
    node = cluster.start()
    node.process.terminate()
    wait_for(lambda: node.process.send_signal(signal.SIGHUP) or node.process.poll() is not None)
    assert node.process.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "content"),
    [
        ("--cluster-key-file", b""),
        ("--api-token-file", b"\xff\xfe"),
        ("--tls-cert", b"no certificate"),
        ("--tls-ca", b""),
    ],
)
def test_an_unusable_credential_exits_with_2_and_changes_nothing(tmp_path, option, content):
    (tmp_path / "file").write_bytes(content)
    data = tmp_path / "data"
    result = dkde("serve", "--listen", "127.0.0.1:0", "--data-dir", data, option, tmp_path / "file")
    assert (result.returncode, option in result.stderr, data.exists()) == (2, True, False)
