"""The messages that the monitor emits."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

type MessageType = Literal[
    "cry_start", "cry_end", "alert", "clear", "status", "stream_lost", "stream_restored"
]


def _format_current_time() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Message:
    """One line of ``cryctl monitor``. Equality ignores ``time``."""

    type: MessageType
    offset: float
    """The seconds of audio that had been consumed when the message became certain."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """The other keys of the JSON line, such as an event's ``start``, ``end`` and ``score``."""
    time: str = field(default_factory=_format_current_time, compare=False)
    """The local time at which it was emitted, in ISO 8601."""

    def to_json(self) -> str:
        """Return the message as one line of JSON."""
        head = {"type": self.type, "time": self.time, "offset": self.offset}
        return json.dumps(head | dict(self.details), allow_nan=False)
