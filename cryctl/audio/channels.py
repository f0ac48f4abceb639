"""Channel selection."""


class DefaultChannel(int):
    """A model's training channel. Unlike a requested channel, it is ignored for mono input."""
