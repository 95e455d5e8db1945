"""A pipe of messages, through odd ones and through restarts of the node."""

import csv
import json
import subprocess
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import numpy as np
import pytest

from dkde_node import _limits as limits
from tests.support.commands import Commands
from tests.support.nodes import wait_for
from tests.support.ports import free_port
from tests.support.tools import require, run

pytestmark = pytest.mark.processes

DEVICES, ROUNDS = 20, 10
ODD = [
    b'{"battery": 80}',
    b"offline",
    b'{"t": 1',
    b'{"t": 1, "photo": "\xff\xd8"}',
    b'{"t": "1,234"}',
    b"[" * 500,
    b'{"t": 1, "log": "' + b"x" * 2 * limits.MAX_LINE_BYTES + b'"}',
]


@contextmanager
def running(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


def write(process, data):
    process.stdin.buffer.write(data + b"\n")
    process.stdin.buffer.flush()


def test_an_odd_message_costs_only_itself_even_if_it_is_the_first(cli):
    with running(cli.piped("push", "-", "--columns", "t", "--json")) as push:
        write(push, ODD[0])
        assert "no line so far has 't', but only 'battery'" in push.stderr.readline()
        for odd in ODD[1:]:
            write(push, odd + b'\n{"t": 20}')
        receipt = json.loads(push.communicate(timeout=120)[0])
    assert (push.returncode, receipt["accepted"], receipt["rejected"]) == (0, 6, 7)
    assert cli.rest(scope="local")["mean"] == [20]


def test_a_pipe_that_is_stopped_sends_its_whole_lines_and_no_half_one(cli):
    with running(cli.piped("push", "-")) as push:
        write(push, b"100")
        wait_for(lambda: cli.local_count() == 1, 120)
        push.stdin.write("100\n" * 500 + "10")
        push.stdin.flush()
        push.terminate()
        push.wait(120)
        assert "accepted 501 rows" in push.stdout.read()
    assert cli.rest(scope="local")["mean"] == [100]


class Broker:
    def __init__(self, stack, folder):
        self._stack, self._log, port = stack, folder / "broker.log", free_port()
        self._address = "-h", "127.0.0.1", "-p", str(port), "-q", "1"
        (settings := folder / "broker.conf").write_text(
            f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_type all\n"
        )
        self._start("mosquitto", "-c", settings, stderr=stack.enter_context(self._log.open("w")))
        wait_for(lambda: " running" in self._log.read_text(), 120)

    def subscriber(self):
        before = self._log.read_text().count("SUBACK")
        command = "mosquitto_sub", *self._address, "-v", "-t", "tele/#"
        process = self._start(*command, stdout=subprocess.PIPE)
        wait_for(lambda: self._log.read_text().count("SUBACK") > before, 120)
        return process

    def publish(self, topic, messages):
        run("mosquitto_pub", *self._address, "-t", topic, *("-m", messages))

    def _start(self, *command, **options):
        return self._stack.enter_context(running(subprocess.Popen(command, **options)))


def reading(device, at, temperature):
    climate = {"Temperature": temperature}
    return json.dumps({"Time": at, "Device": {"Name": device}, "BME280": climate})


@pytest.mark.tools
def test_mqtt_from_twenty_devices_outlives_a_restart_of_the_node(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/sbin", prepend=":")
    require("mosquitto", "mosquitto_sub", "mosquitto_pub")
    options = "--listen", f"127.0.0.1:{free_port()}", "--data-dir", tmp_path / "data"
    node = cluster.start(*options)
    cli = Commands(node)
    node.define([{"name": "BME280.Temperature"}], cli.stream, tags=["topic"], history_s=86_400)
    node.push(np.linspace(15, 25, 1000).tolist(), cli.stream)
    values = np.random.default_rng(0).uniform(18, 22, (ROUNDS, DEVICES)).round(2)
    values[2, 3], values[7, 11] = 90, -40
    start = round(datetime.now(UTC).timestamp()) - ROUNDS
    times = [datetime.fromtimestamp(start + n, UTC).isoformat() for n in range(ROUNDS)]

    def publish(rounds):
        for n in rounds:
            for device in range(DEVICES):
                message = reading(f"d{device}", times[n], values[n, device])
                broker.publish(f"tele/d{device}/SENSOR", message)

    with ExitStack() as stack:
        broker = Broker(stack, tmp_path)
        feeds = broker.subscriber(), broker.subscriber()
        pushing = "push", "-", "--tags", "topic", "--time", "Time", "--json"
        scoring = "score", "-", "--keep", "Device.Name,Time", "--only-unusual", "--below", "0.005"
        push = stack.enter_context(running(cli.piped(*pushing, stdin=feeds[0].stdout)))
        score = stack.enter_context(
            running(cli.piped(*scoring, "--scope", "local", stdin=feeds[1].stdout))
        )
        broker.publish("tele/d0/LWT", "Online")
        publish(range(3))
        alerts = [score.stdout.readline(), score.stdout.readline()]
        wait_for(lambda: cli.local_count() == 1000 + 3 * DEVICES, 120)
        publish(range(3, 5))
        node.kill()  # with rows on their way
        broker.publish("tele/d0/STATE", '{"Wifi": {"RSSI": 70}}')
        publish(range(5, 8))
        for waiting in (push, score):
            assert any("waiting for the node" in line for line in waiting.stderr)
        cluster.start(*options)
        publish(range(8, ROUNDS))
        wait_for(lambda: cli.local_count() >= 1000 + values.size, 120)
        alerts.append(score.stdout.readline())
        for feed in feeds:
            feed.terminate()
        receipt = json.loads(push.stdout.read())
        alerts += score.stdout.readlines()
        assert push.wait(120) == score.wait(120) == 0

    assert (receipt["accepted"], receipt["rejected"]) == (values.size, 2)
    for device in range(DEVICES):
        own = cli.rest(scope="local", **{"where.topic": f"tele/d{device}/SENSOR"})
        assert own["count"] == ROUNDS
        assert own["mean"] == pytest.approx([values[:, device].mean()], abs=0.01)
    named = [(row["Device.Name"], row["Time"]) for row in csv.DictReader(alerts)]
    assert named == [("d3", times[2]), ("d11", times[7])]
