"""Publishes the monitor's state over MQTT, with Home Assistant's discovery topics."""

import json
import logging
import ssl
from collections import deque
from contextlib import suppress
from pathlib import Path
from threading import Event, RLock
from typing import Any

from cryctl import __version__
from cryctl.errors import UsageError, require_extra, translate_os_errors
from cryctl.monitor.endpoints import parse_endpoint
from cryctl.monitor.messages import Message
from cryctl.monitor.sinks import CLOSE_TIMEOUT_S

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
_DISCOVERY_PREFIX = "homeassistant"
_KEEPALIVE_S = 10
"""The broker publishes the last will after one and a half of these without a packet."""
_MAX_RECONNECT_DELAY_S = 8
_MAX_EARLY_CHANGES = 1000

_log = logging.getLogger(__name__)


class MqttSink:
    """Keeps three retained topics current, and publishes them again on every connection.

    Messages have QoS 0. With QoS 1, paho would resend stale states after the current ones.
    """

    def __init__(self, url: str, name: str, ca_file: Path | None = None) -> None:
        self._endpoint = endpoint = parse_endpoint(url, "--mqtt", _DEFAULT_PORTS, "CRYCTL_MQTT")
        if ca_file and endpoint.scheme != "mqtts":
            raise UsageError("--mqtt-ca-file is given, but --mqtt is mqtt://; expected mqtts://.")
        with require_extra("monitor", "--mqtt"):
            from paho.mqtt.client import Client
            from paho.mqtt.enums import CallbackAPIVersion
        self._name, self._prefix = name, f"cryctl/{name}"
        self._states = {"crying": "OFF", "alert": "OFF", "availability": "offline"}
        self._crying_labels: set[str] = set()
        self._early_changes: deque[tuple[str, str]] = deque(maxlen=_MAX_EARLY_CHANGES)
        self._lock, self._has_attempted = RLock(), Event()
        self._is_connected = False
        self._last_warning: str | None = None

        # With a fixed identifier, a restart replaces the old session before its last will is due.
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"cryctl-{name}")
        if endpoint.username:
            client.username_pw_set(endpoint.username, endpoint.password)
        if endpoint.scheme == "mqtts":
            with translate_os_errors(ca_file):
                client.tls_set_context(ssl.create_default_context(cafile=ca_file))
        client.will_set(f"{self._prefix}/availability", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, _MAX_RECONNECT_DELAY_S)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message
        port = endpoint.port or _DEFAULT_PORTS[endpoint.scheme]
        client.connect_async(endpoint.host, port, _KEEPALIVE_S)
        client.loop_start()

    def send(self, message: Message, /) -> None:
        if message.type == "cry_start":
            self._crying_labels.add(message.details["label"])
        elif message.type == "cry_end":
            self._crying_labels.discard(message.details["label"])
        elif message.type in ("alert", "clear"):
            self._set_state("alert", "ON" if message.type == "alert" else "OFF")
        self._set_state("crying", "ON" if self._crying_labels else "OFF")
        if message.type in ("stream_lost", "stream_restored", "status", "cry_start"):
            is_available = message.details.get("available", message.type != "stream_lost")
            self._set_state("availability", "online" if is_available else "offline")

    def close(self) -> None:
        self._set_state("availability", "offline")
        self._has_attempted.wait(CLOSE_TIMEOUT_S)
        with self._lock:
            is_connected = self._is_connected
            self._client.on_disconnect = self._client.on_connect_fail = None
        if is_connected:
            # Unlike QoS 0, this is acknowledged, so everything before it has arrived too.
            topic = f"{self._prefix}/availability"
            with suppress(RuntimeError):  # the connection was lost meanwhile
                self._client.publish(topic, "offline", 1, True).wait_for_publish(CLOSE_TIMEOUT_S)
        self._client.disconnect()

    def _set_state(self, key: str, value: str) -> None:
        with self._lock:
            if self._states[key] != value:
                self._states[key] = value
                if self._is_connected:
                    self._publish_state(key, value)
                elif not self._has_attempted.is_set():
                    self._early_changes.append((key, value))

    def _publish_state(self, key: str, value: str) -> None:
        self._client.publish(f"{self._prefix}/{key}", value, retain=True)

    def _publish_all(self) -> None:
        with self._lock:
            for key, title in {"crying": "Crying", "alert": "Crying alert"}.items():
                topic = f"{_DISCOVERY_PREFIX}/binary_sensor/cryctl_{self._name}/{key}/config"
                self._client.publish(topic, self._format_discovery(key, title), retain=True)
            for key, value in [*self._early_changes, *self._states.items()]:
                self._publish_state(key, value)
            self._early_changes.clear()

    def _format_discovery(self, key: str, title: str) -> str:
        software = {"sw_version": __version__}
        device = {"identifiers": [f"cryctl_{self._name}"], "name": self._name, "model": "cryctl"}
        return json.dumps(
            {
                "name": title,
                "unique_id": f"cryctl_{self._name}_{key}",
                "state_topic": f"{self._prefix}/{key}",
                "availability_topic": f"{self._prefix}/availability",
                "device_class": "sound",
                "device": device | software,
                "origin": {"name": "cryctl"} | software,
            }
        )

    def _on_connect(self, client: Any, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._handle_failure(f"refused the connection ({reason})")
            return
        if self._last_warning:
            _log.info("The MQTT broker %s is connected.", self._endpoint)
        client.subscribe(f"{_DISCOVERY_PREFIX}/status")
        with self._lock:
            self._is_connected, self._last_warning = True, None
            self._publish_all()
            self._has_attempted.set()

    def _on_connect_fail(self, *_: Any) -> None:
        is_tls = self._endpoint.scheme == "mqtts"
        self._handle_failure("is unreachable" + ", or its certificate is not trusted" * is_tls)

    def _on_disconnect(self, *_: Any) -> None:
        self._handle_failure(self._last_warning or "closed the connection")

    def _on_message(self, client: Any, _: Any, message: Any) -> None:
        if message.payload == b"online":  # Home Assistant has started
            self._publish_all()

    def _handle_failure(self, cause: str) -> None:
        with self._lock:
            self._is_connected = False
            self._early_changes.clear()
            self._has_attempted.set()
        if cause != self._last_warning:
            _log.warning("The MQTT broker %s %s; retrying.", self._endpoint, cause)
        self._last_warning = cause
