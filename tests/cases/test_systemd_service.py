"""deploy/systemd under a real systemd, installed as docs/deploying.md tells."""

import secrets
import ssl

import pytest
import trustme

from tests.deploy.containers import unique_name
from tests.deploy.machine import ON_A_MACHINE, Machine
from tests.support.nodes import Rest, wait_for
from tests.support.tools import ROOT, docker

pytestmark = ON_A_MACHINE

URL = "http://127.0.0.1:7420"
TOKEN = secrets.token_hex(32)


class Service:
    def __init__(self, machine):
        self.shell = machine.shell

    def put(self, name, text):
        self.shell(f"install -m 600 /dev/stdin /etc/dkde/{name}", input=text)

    def show(self, name):
        return self.shell(f"systemctl show --value --property {name} dkde")

    def start(self, url=URL, tls=None):
        self.shell("systemctl start dkde")
        return self.serving(url, tls)

    def serving(self, url=URL, tls=None):
        node = Rest(url, TOKEN, tls)
        wait_for(lambda: node.get("/v1/node"), 120, 0.1)
        return node

    def stays_down(self):
        """Between two tries a unit is `activating`, so only the end of them passes."""

        def ended():
            if int(self.show("NRestarts")) > 1:
                pytest.fail("it is retried again and again")
            return self.show("ActiveState") in ("failed", "inactive")

        wait_for(ended, 120, 0.2)
        return self.show("ExecMainStatus"), self.show("NRestarts")

    @property
    def log(self):
        run = self.show("InvocationID")
        return self.shell(f"journalctl --sync; journalctl _SYSTEMD_INVOCATION_ID={run}")


@pytest.fixture(scope="module")
def machine(image, machine_image):
    # Docker fills a new volume from the image: that is the install into /opt/dkde.
    installed = unique_name()
    docker("run", "--rm", "--network=none", f"--volume={installed}:/opt/dkde", image, "--version")
    volumes = f"{installed}:/opt/dkde:ro", f"{ROOT / 'deploy'}:/deploy:ro", "/var/lib/private"
    try:
        with Machine(machine_image, *volumes) as made, made.network():
            made.shell(
                "chmod 700 /var/lib/private; cd /deploy/systemd;"
                "install -m 644 *.service /etc/systemd/system/; systemctl enable dkde"
            )
            yield made
    finally:
        docker("volume", "rm", installed)


@pytest.fixture
def service(machine):
    """Installed afresh, and not yet started."""
    made = Service(machine)
    made.shell("install -D -m 644 /deploy/systemd/dkde.toml /etc/dkde/dkde.toml")
    made.put("cluster.key", secrets.token_hex(32))
    made.put("api.token", TOKEN)
    yield made
    print(made.shell("journalctl --unit dkde --lines 20"))  # shown if the test fails
    made.shell("systemctl stop 'dkde*'; systemctl reset-failed")
    made.shell("rm -rf /etc/dkde /var/lib/private/*")


def test_the_node_runs_in_its_sandbox_and_comes_back_with_its_rows_unless_it_left(service):
    node = service.start()
    assert node.push([12.5, 30.0], "latency")["durable"]
    (stream,) = node.get("/v1/streams")["streams"]
    assert (stream["columns"][0]["scale"], stream["window_s"]) == ("log", 300)
    assert node.get("/v1/node")["backend"] == "native"
    assert Rest(URL).request("GET", "/v1/streams").status == 401
    status = service.shell(f"cat /proc/{service.show('MainPID')}/status")
    assert "Uid:\t0\t" not in status
    assert "CapBnd:\t0000000000000000" in status
    holders = f"grep -rls {TOKEN} /etc/dkde /run/dkde* /run/credentials || true"
    assert service.shell(holders)
    assert service.shell(f"setpriv --reuid 65534 --regid 65534 --clear-groups {holders}") == ""

    service.shell("systemctl kill --signal KILL dkde")
    wait_for(lambda: service.show("NRestarts") == "1")
    assert service.serving().query(stream="latency", scope="local")["count"] == 2

    service.shell("/opt/dkde/bin/dkde leave --api-token-file /etc/dkde/api.token")
    assert service.stays_down()[0] == "0"
    wait_for(lambda: service.shell("systemctl list-units --quiet --state running 'dkde*'") == "")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (": > /etc/dkde/cluster.key", "cluster.key must hold"),
        ("rm /etc/dkde/api.token", "api.token' does not exist"),
        ("sed -i '1i tls-cert = \"dkde.toml\"' /etc/dkde/dkde.toml", "not a PEM certificate"),
    ],
    ids=["an empty key file", "no token file", "a bad certificate"],
)
def test_a_bad_file_stops_the_service_at_the_first_try(service, fault, cause):
    service.shell(f"{fault}; systemctl start dkde")
    assert service.stays_down() == ("2", "0")
    assert cause in service.log


def test_a_damaged_database_stops_the_service_at_the_first_try(service):
    service.start().push([1.0], "latency")
    service.shell(
        "systemctl stop dkde;"
        "for file in /var/lib/dkde/*; do head -c 8192 /dev/urandom > $file; done;"
        "systemctl start dkde"
    )
    assert service.stays_down() == ("2", "0")
    assert "is damaged" in service.log


def test_a_node_that_keeps_crashing_is_given_up(service):
    def given_up():
        service.shell("systemctl kill --kill-whom main --signal KILL dkde || true")
        return service.show("ActiveState") == "failed"

    service.shell("systemctl start dkde")
    wait_for(given_up, 120, 0.3)
    assert 1 < int(service.show("NRestarts")) <= 10
    assert "repeated too quickly" in service.shell("journalctl --sync; journalctl --unit dkde")


@pytest.mark.parametrize(
    "command",
    ["systemctl reload dkde", "systemctl kill --kill-whom main --signal HUP dkde"],
    ids=["reload", "SIGHUP"],
)
def test_a_new_token_and_certificate_come_into_use_without_a_restart(service, command):
    def issue():
        authority, trust = trustme.CA(), ssl.create_default_context()
        authority.configure_trust(trust)
        issued = authority.issue_cert("127.0.0.1")
        service.put("node.pem", issued.cert_chain_pems[0].bytes().decode())
        service.put("node.key", issued.private_key_pem.bytes().decode())
        service.put("ca.pem", authority.cert_pem.bytes().decode())
        return trust

    service.shell("sed -i 's/^# tls-/tls-/' /etc/dkde/dkde.toml")
    node = service.start(URL.replace("http", "https"), issue())
    process = service.show("MainPID")
    if "reload" in command:  # it must do the whole job, with no help from the watcher
        service.shell("systemctl stop 'dkde-*'")

    node.token, node.tls = secrets.token_hex(32), issue()
    service.put("api.token", node.token)
    service.shell(command)

    def renewed():
        try:
            return node.get("/v1/node")
        except ssl.SSLCertVerificationError:
            return False

    wait_for(renewed)
    node.token = TOKEN
    assert node.request("GET", "/v1/node").status == 401
    assert service.show("MainPID") == process


def test_the_node_outlasts_sighup_as_it_starts_and_with_a_spoilt_token_file(service):
    service.shell("systemctl start dkde; systemctl kill --kill-whom main --signal HUP dkde")
    node = service.serving()
    process = service.show("MainPID")
    service.put("api.token", "")
    service.shell("systemctl reload dkde")
    wait_for(lambda: "api.token must hold" in node.warnings)
    assert service.show("MainPID") == process
