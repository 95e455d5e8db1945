"""The manifests against a real API server, and their container on Docker. No pod is run."""

import json
import secrets
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from tests.support.nodes import settled, wait_for
from tests.support.ports import free_port
from tests.support.tools import ROOT, require, run

MANIFESTS = ROOT / "deploy/kubernetes"
ONE_API_SERVER = pytest.mark.xdist_group("kubernetes")


def server_commands(folder, token, port, etcd_port, etcd_peer_port):
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key", 2048)
    etcd, etcd_peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{etcd_peer_port}"
    yield [
        *("etcd", "--data-dir=etcd", f"--initial-cluster=default={etcd_peer}"),
        *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
        *(f"--listen-peer-urls={etcd_peer}", f"--initial-advertise-peer-urls={etcd_peer}"),
    ]
    yield [
        *("kube-apiserver", f"--etcd-servers={etcd}", "--cert-dir=.", f"--secure-port={port}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
        *("--token-auth-file=tokens.csv", "--service-account-issuer=https://127.0.0.1"),
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
    ]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """In a namespace that enforces the restricted Pod Security Standard."""
    require("etcd", "kube-apiserver", "kubectl", "openssl")
    folder = tmp_path_factory.mktemp("kubernetes")
    token, ports = secrets.token_hex(16), [free_port() for _ in range(3)]
    (folder / "config").touch()

    def call(*arguments, **options):
        return run(
            *("kubectl", "--kubeconfig=config", "--cache-dir=cache", "--namespace=strict"),
            *(f"--server=https://127.0.0.1:{ports[0]}", "--certificate-authority=apiserver.crt"),
            *(f"--token={token}", "--warnings-as-errors", *arguments),
            cwd=folder,
            **options,
        )

    with ExitStack() as running:
        log = running.enter_context((folder / "servers.log").open("w"))
        servers = []
        for command in server_commands(folder, token, *ports):
            servers.append(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
            running.enter_context(servers[-1])
            running.callback(servers[-1].kill)

        def ready():
            if any(server.poll() is not None for server in servers):
                raise RuntimeError((folder / "servers.log").read_text()[-3000:])
            return call("get", "--raw=/readyz", check=False).returncode == 0

        wait_for(ready, 120, 0.5)
        call("create", "namespace", "strict")
        call("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
        call("create", "serviceaccount", "default")
        yield call


@pytest.fixture(scope="module")
def stored(kubectl, tmp_path_factory):
    """What the server holds after `kubectl apply -k`, by kind and name."""
    copy = shutil.copytree(MANIFESTS, tmp_path_factory.mktemp("manifests"), dirs_exist_ok=True)
    for name in ("cluster.key", "api.token"):
        (copy / name).write_text(secrets.token_hex(32))
    applied = kubectl("apply", "--validate=strict", "--output=json", "-k", copy)
    items = json.loads(applied.stdout)["items"]
    return {(item["kind"], item["metadata"]["name"]): item for item in items}


@ONE_API_SERVER
def test_the_server_accepts_the_manifests_and_they_fit_together(stored):
    nodes = stored["StatefulSet", "dkde"]["spec"]
    labels, pod = nodes["template"]["metadata"]["labels"], nodes["template"]["spec"]
    seed = stored["Service", nodes["serviceName"]]["spec"]
    assert (seed["clusterIP"], seed["publishNotReadyAddresses"]) == ("None", True)
    assert seed["selector"] == stored["Service", "dkde"]["spec"]["selector"] == labels
    assert stored["PodDisruptionBudget", "dkde"]["spec"]["selector"]["matchLabels"] == labels
    (secret,) = (volume["secret"] for volume in pod["volumes"] if "secret" in volume)
    assert stored["Secret", secret["secretName"]]["data"].keys() == {"cluster.key", "api.token"}
    assert secret["defaultMode"] == 0o440


@ONE_API_SERVER
def test_the_pod_meets_the_restricted_standard_and_a_spoilt_one_does_not(kubectl, stored):
    def refusal(spec):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "dkde-0"}, "spec": spec}
        command = ["create", "--dry-run=server", "--validate=strict", "--filename=-"]
        return kubectl(*command, input=json.dumps(pod), check=False).stderr

    spec = stored["StatefulSet", "dkde"]["spec"]["template"]["spec"]
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data-dkde-0"}}
    spec = spec | {"volumes": [*spec["volumes"], claim]}
    assert refusal(spec) == ""
    assert "violates PodSecurity" in refusal(spec | {"securityContext": {}})
    assert "unknown field" in refusal(spec | {"volume": []})


@pytest.mark.containers
@pytest.mark.xdist_group("containers")
def test_the_pods_container_joins_its_peers_and_answers_its_probes(network):
    nodes = yaml.safe_load((MANIFESTS / "statefulset.yaml").read_text())["spec"]
    pod = nodes["template"]["spec"]
    (container,) = pod["containers"]
    like_a_pod = [
        f"--network-alias={nodes['serviceName']}",
        "--user={runAsUser}:{runAsGroup}".format(**pod["securityContext"]),
        f"--memory={container['resources']['limits']['memory'].removesuffix('i')}",
        *("--read-only", "--tmpfs=/tmp", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
    ]
    pods = [network.start(*container["args"], options=like_a_pod) for _ in range(2)]
    for each in pods:
        each.wait_until_serving().push([1.0, 2.0, 3.0])
    settled(pods, count=6, timeout_s=90)

    assert container["ports"] == [{"name": "http", "containerPort": pods[0].port}]
    pods[0].token = None
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert pods[0].request("GET", container[probe]["httpGet"]["path"]).status == 200
