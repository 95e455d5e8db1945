"""deploy/kubernetes under a real kubelet. The tests follow one cluster's life, in order."""

import http.client
import secrets
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml

from tests.deploy.kubernetes import kubernetes
from tests.deploy.machine import ON_A_MACHINE
from tests.support.nodes import Rest, settled, wait_for
from tests.support.tools import ROOT

pytestmark = ON_A_MACHINE

TOKEN = secrets.token_hex(32)
PODS = ["dkde-0", "dkde-1", "dkde-2"]
ROWS = 100  # of each pod


@pytest.fixture(scope="module")
def kube(image, machine_image, pause_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    manifests = shutil.copytree(ROOT / "deploy/kubernetes", folder / "manifests")
    (manifests / "cluster.key").write_text(secrets.token_hex(32))
    (manifests / "api.token").write_text(TOKEN)
    settings = yaml.safe_load((manifests / "kustomization.yaml").read_text())
    settings["images"][0].update(zip(("newName", "newTag"), image.rsplit(":", 1), strict=True))
    (manifests / "kustomization.yaml").write_text(yaml.safe_dump(settings))
    with kubernetes(machine_image, [image, pause_image], folder) as made:
        made.kubectl("apply", "--validate=strict", "--kustomize=/given/manifests")
        yield made


def serving(kube, name):
    def node():
        pods = {pod["metadata"]["name"]: pod["status"] for pod in kube.get("pods")["items"]}
        assert "podIP" in pods.get(name, {}), pods
        found = Rest(f"http://{pods[name]['podIP']}:7420", TOKEN)
        return found.get("/healthz") and found

    return wait_for(node, 180, 1)


def service(kube):
    return Rest(f"http://{kube.get('service', 'dkde')['spec']['clusterIP']}:7420", TOKEN)


@contextmanager
def asking(node):
    """Queries on new connections, without retries. Yields their answers and their failures."""
    answers, failures, done = [], [], threading.Event()

    def ask():
        while not done.wait(0.02):
            try:
                answers.append(node.query("/quantiles", q=0.5))
            except (AssertionError, OSError, http.client.HTTPException) as error:
                failures.append(repr(error))

    with ThreadPoolExecutor(1) as pool:
        asker = pool.submit(ask)
        try:
            yield answers, failures
        finally:
            done.set()
        asker.result()


def test_a_pod_that_has_met_no_peer_is_kept_out_of_the_service(kube):
    kube.add_volume("data-dkde-0")
    lone = serving(kube, "dkde-0")
    first = lone.get("/v1/node")["round"]
    wait_for(lambda: lone.get("/v1/node")["round"] >= first + 2, 60, 0.2)
    assert lone.request("GET", "/readyz").status == 503
    with pytest.raises(ConnectionRefusedError):
        service(kube).get("/healthz")


def test_every_query_in_a_rolling_restart_is_answered_for_the_cluster(kube):
    for name in PODS:
        kube.add_volume(f"data-{name}")
    nodes = [serving(kube, name) for name in PODS]
    for node in nodes:
        node.push(list(range(ROWS)))
    settled(nodes, 3 * ROWS, timeout_s=120)
    identities = [node.get("/v1/node")["id"] for node in nodes]
    kube.read("rollout", "status", "statefulset/dkde")
    wait_for(lambda: service(kube).get("/healthz"))

    with asking(service(kube)) as (answers, failures):
        kube.kubectl("rollout", "restart", "statefulset/dkde")
        kube.read("rollout", "status", "statefulset/dkde")
        restarted = [serving(kube, name) for name in PODS]
        settled(restarted, 3 * ROWS, timeout_s=120)

    print(f"\n{len(answers)} queries were answered, and {len(failures)} failed")
    assert failures == []
    assert len(answers) > 100
    assert {answer["scope"] for answer in answers} == {"cluster"}
    assert min(answer["nodes"] for answer in answers) >= 2
    assert {node.url for node in restarted}.isdisjoint(node.url for node in nodes)
    assert [node.get("/v1/node")["id"] for node in restarted] == identities
    budget = kube.get("poddisruptionbudget", "dkde")
    assert (budget["status"]["expectedPods"], budget["status"]["desiredHealthy"]) == (3, 2)
