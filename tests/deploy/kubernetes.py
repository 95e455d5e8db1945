"""A real Kubernetes of one node, with its kubelet, proxy and DNS, all inside one machine."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.deploy.machine import Machine
from tests.support.nodes import wait_for
from tests.support.tools import ROOT, docker, require

_PROGRAMS = [
    *("coredns", "etcd", "kube-apiserver", "kube-controller-manager"),
    *("kube-proxy", "kube-scheduler", "kubectl", "kubelet"),
]


class Kubernetes:
    """Its namespace enforces the restricted Pod Security Standard."""

    def __init__(self, machine):
        self._machine = machine

    def kubectl(self, *arguments, **options):
        return self._machine.run("/tools/kubectl", "--warnings-as-errors", *arguments, **options)

    def read(self, *arguments):
        """Asked again if it fails, since kubectl gives up on a busy server after ten seconds."""

        def printed():
            done = self.kubectl(*arguments, check=False, timeout_s=600)
            assert done.returncode == 0, done.stderr
            return done.stdout

        return wait_for(printed, 120, 1)

    def get(self, *what):
        return json.loads(self.read("get", "--output=json", *what))

    def add_volume(self, claim):
        """Nothing makes volumes here, so a pod waits until the test gives it one."""
        self._machine.run("mkdir", "--parents", f"/volumes/{claim}")
        anywhere = {"key": "kubernetes.io/hostname", "operator": "Exists"}
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "10Gi"},
            "claimRef": {"namespace": "strict", "name": claim},
            "local": {"path": f"/volumes/{claim}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [anywhere]}]}},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": claim}}
        self.kubectl("apply", "--filename=-", input=json.dumps(volume | {"spec": spec}))


@contextmanager
def kubernetes(machine_image, images, folder):
    """`folder` is /given in the machine, and the calling thread dials from inside it."""
    require(*_PROGRAMS)
    volumes = [
        *(f"{Path(shutil.which(name)).resolve()}:/tools/{name}:ro" for name in _PROGRAMS),
        *(f"{ROOT / 'tests/deploy/kubernetes_host'}:/setup:ro", f"{folder}:/given:ro"),
        *("/var/lib/containerd", "/var/lib/kubelet", "/volumes"),  # overlays do not stack
    ]
    with Machine(machine_image, *volumes) as machine:
        with ThreadPoolExecutor(1) as pool:
            saving = pool.submit(docker, "save", f"--output={folder / 'images.tar'}", *images)
            machine.run("/setup/start")
            saving.result()
        machine.run("ctr", "-n", "k8s.io", "images", "import", "/given/images.tar", timeout_s=900)
        (folder / "images.tar").unlink()
        with machine.network():
            yield Kubernetes(machine)
