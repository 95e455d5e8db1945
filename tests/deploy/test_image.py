import pytest
import trustme

from tests.deploy.containers import ON_THE_ENGINE, SECRET_OPTIONS, inspect, log_of
from tests.support.nodes import wait_for
from tests.support.tools import docker, run

pytestmark = ON_THE_ENGINE

QUICK_CHECKS = ["--health-interval=500ms"]


def wait_until_healthy(node):
    wait_for(lambda: inspect(node.name)["State"]["Health"]["Status"] == "healthy", 90, 0.25)


def test_the_node_runs_compiled_loops_without_root_and_stops_cleanly(network):
    node = network.start("serve", *SECRET_OPTIONS, options=QUICK_CHECKS).wait_until_serving()
    wait_until_healthy(node)
    about = node.get("/v1/node")
    assert (about["backend"], about["durable"]) == ("native", True)
    assert about["address"] == node.address
    assert docker("exec", node.name, "stat", "--format=%u", "/proc/1") == "10001"

    docker("stop", node.name)
    assert inspect(node.name)["State"]["ExitCode"] == 0
    assert log_of(node.name).endswith("stopped\n")


@pytest.mark.parametrize("listen", ["0.0.0.0:9443", "[::]:0"])
def test_the_health_check_follows_tls_and_a_port_from_a_file(network, listen):
    pem = trustme.CA().issue_cert("node.test").private_key_and_cert_chain_pem
    network.add_secret("node.pem", pem.bytes().decode())
    network.add_secret("node.toml", f'listen = "{listen}"\ntls-cert = "node.pem"')
    node = network.start(
        *("serve", "--config=/secrets/node.toml", *SECRET_OPTIONS),
        options=[*QUICK_CHECKS, "--env=DKDE_LISTEN=", "--sysctl=net.ipv6.conf.lo.disable_ipv6=0"],
    )
    wait_until_healthy(node)
    log = log_of(node.name)
    assert "listening on https://" in log
    assert ":7420" not in log
    assert "Traceback" not in log


def test_the_health_check_fails_while_the_node_hangs(network):
    node = network.start("serve", *SECRET_OPTIONS).wait_until_serving()
    check = ["docker", "exec", node.name, *inspect(node.name)["Config"]["Healthcheck"]["Test"][1:]]
    run(*check)
    docker("kill", "--signal=STOP", node.name)
    assert "no node in this container answers" in run(*check, check=False).stderr


def test_without_secrets_the_image_refuses_to_serve(image):
    refused = run("docker", "run", "--rm", "--network=none", image, check=False)
    assert refused.returncode == 2
    assert "--cluster-key-file and --api-token-file" in refused.stderr


def test_the_image_compiles_no_bytecode_at_start_and_holds_no_build_tools(image):
    def shell(script):
        options = ["--rm", "--network=none", "--user=0", "--entrypoint=sh"]
        return run("docker", "run", *options, image, "-c", script)

    # A storage driver may shift a file's time, which must not make its bytecode stale.
    imports = shell(
        "touch /opt/dkde/lib/*/*/*/__init__.py;"
        "python3 -v -c 'import dkde_node._daemon.serving, scipy.special'"
    ).stderr
    loaded = [line for line in imports.splitlines() if line.startswith("# code object from")]
    assert len(loaded) > 100
    assert [line for line in loaded if not line.endswith(".pyc'")] == []
    assert shell("command -v gcc; ls -d /wheels /source /opt/dkde/bin/pip; true").stdout == ""
