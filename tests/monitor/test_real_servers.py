"""A real MQTT broker and RTSP server on loopback. The camera is ffmpeg, with synthetic tones."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

import paho.mqtt.client as mqtt
import pytest

from cryctl import RATE
from cryctl.audio.samples import write_wav
from tests.monitor.support import find_free_port, start_monitor, synthesise_bout, wait_until

DISCOVERY_TOPIC = "homeassistant/binary_sensor/cryctl_nursery/alert/config"


def require_programs(*names):
    missing = [name for name in names if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {missing}")


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


@pytest.fixture
def start_process(tmp_path):
    with ExitStack() as processes:

        def start_process(*command, port=None):
            output = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            process = processes.enter_context(subprocess.Popen(command, cwd=tmp_path, **output))
            processes.callback(process.kill)
            wait_until(lambda: port is None or is_listening(port), lambda: command)
            return process

        yield start_process


class Subscriber:
    """Keeps the latest payload of every topic, as Home Assistant would."""

    def __init__(self, port):
        self.topics = {}
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_message = lambda _, __, m: self.topics.update({m.topic: m.payload.decode()})
        self.client.reconnect_delay_set(1, 1)
        self.client.connect("127.0.0.1", port)

    def __enter__(self):
        self.client.loop_start()
        return self

    def __exit__(self, *_):
        self.client.disconnect()

    def wait_for_state(self, **states):
        def has_state():
            return all(self.topics.get(f"cryctl/nursery/{k}") == v for k, v in states.items())

        wait_until(has_state, lambda: self.topics)


def write_broker_config(directory, port, *extra_lines):
    # As root, mosquitto would otherwise switch to a user that cannot read this directory.
    user = ["user root"] if os.geteuid() == 0 else []
    lines = "per_listener_settings true", f"listener {port} 127.0.0.1", "allow_anonymous true"
    (directory / "broker.conf").write_text("\n".join([*user, *lines, *extra_lines, ""]))


@require_programs("mosquitto", "mediamtx", "ffmpeg")
def test_camera_broker_and_monitor_failures_show_in_the_sensor(tmp_path, start_process):
    broker_port, rtsp_port = find_free_port(), find_free_port()
    write_broker_config(tmp_path, broker_port)
    rtsp = f"rtspAddress: 127.0.0.1:{rtsp_port}\nrtspTransports: [tcp]\n"
    disabled = "".join(f"{name}: false\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    (tmp_path / "mediamtx.yml").write_text(f"{rtsp}{disabled}paths:\n  all_others:\n")
    write_wav(tmp_path / "cry.wav", synthesise_bout(12))
    url = f"rtsp://127.0.0.1:{rtsp_port}/camera"

    def start_camera(*codec):
        source = "-re", "-stream_loop", "-1", "-i", "cry.wav"
        return start_process("ffmpeg", *source, *codec, "-f", "rtsp", "-rtsp_transport", "tcp", url)

    broker = start_process("mosquitto", "-c", "broker.conf", port=broker_port)
    start_process("mediamtx", "mediamtx.yml", port=rtsp_port)
    camera = start_camera("-c:a", "aac", "-ar", "48000", "-ac", "2")
    arguments = url, "--mqtt", f"mqtt://127.0.0.1:{broker_port}", "--stall-timeout", 2
    with Subscriber(broker_port) as sensor:
        with start_monitor(*arguments, "--alert-after", 1) as monitor:
            sensor.wait_for_state(availability="online", crying="ON", alert="ON")
            config = json.loads(sensor.topics[DISCOVERY_TOPIC])
            assert sensor.topics[config["state_topic"]] == "ON"
            assert config["availability_topic"] == "cryctl/nursery/availability"

            camera.kill()
            sensor.wait_for_state(availability="offline", crying="OFF", alert="ON")
            camera = start_camera("-c:a", "pcm_alaw", "-ar", "8000")
            sensor.wait_for_state(availability="online", crying="ON")

            camera.send_signal(signal.SIGSTOP)
            sensor.wait_for_state(availability="offline")
            camera.send_signal(signal.SIGCONT)
            sensor.wait_for_state(availability="online", crying="ON")

            broker.kill()
            broker.wait()
            sensor.topics.clear()
            start_process("mosquitto", "-c", "broker.conf", port=broker_port)
            sensor.wait_for_state(availability="online", crying="ON", alert="ON")
            wait_until(lambda: DISCOVERY_TOPIC in sensor.topics)

            monitor.process.kill()
            sensor.wait_for_state(availability="offline")
            assert "clear" not in monitor.types
        with start_monitor(*arguments) as monitor:
            sensor.wait_for_state(availability="online", crying="ON")
            monitor.process.terminate()
            assert monitor.wait_for_exit() == 0
        with Subscriber(broker_port) as late_sensor:
            late_sensor.wait_for_state(availability="offline", crying="OFF")


@require_programs("mosquitto", "mosquitto_passwd", "openssl")
def test_tls_and_credentials_are_verified(tmp_path, start_process):
    port, tls_port = find_free_port(), find_free_port()
    for command in (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
        "-out cert.pem -subj /CN=broker -addext subjectAltName=IP:127.0.0.1",
        "mosquitto_passwd -b -c passwords parent s3cr@et",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    files = "certfile cert.pem", "keyfile key.pem", "password_file passwords"
    write_broker_config(tmp_path, port, f"listener {tls_port} 127.0.0.1", *files)
    start_process("mosquitto", "-c", "broker.conf", port=tls_port)
    trust = "--mqtt-ca-file", tmp_path / "cert.pem"
    with Subscriber(port) as sensor:
        for password, options, error in [
            ("s3cr@et", (), "certificate is not trusted"),
            ("s3cr", trust, "refused the connection"),
            ("s3cr@et", trust, None),
        ]:
            url = f"mqtts://parent:{password}@127.0.0.1:{tls_port}"
            with start_monitor("-", "--rate", RATE, "--mqtt", url, *options) as monitor:
                if error:
                    wait_until(lambda e=error, m=monitor: e in m.output, lambda m=monitor: m.output)
                    assert not sensor.topics
                else:
                    monitor.write_samples(synthesise_bout(3))
                    sensor.wait_for_state(availability="online")
            assert "s3cr" not in monitor.output
