"""What a model records about its training clips, to recognise them in test data."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import polars as pl

type HashKind = Literal["sound", "recording", "speaker"]
HASH_KINDS: tuple[HashKind, ...] = ("sound", "recording", "speaker")


@dataclass(frozen=True)
class TrainingDataHashes:
    """Salted hashes of the training clips, recordings and speakers, and acoustic fingerprints."""

    salt: str = ""
    hashes: frozenset[str] = frozenset()
    acoustic_fingerprints: bytes = b""
    """The concatenated fingerprints of the training clips."""

    @classmethod
    def from_identity(cls, identity: pl.DataFrame) -> TrainingDataHashes:
        """Hash the columns ``HASH_KINDS``, and keep any ``acoustic_fingerprint`` column."""
        return cls().add_identity(identity)

    def add_identity(self, identity: pl.DataFrame) -> TrainingDataHashes:
        """Return the union of these hashes and those of ``identity``."""
        # The salt is derived rather than random, so that the same training gives the same file.
        sounds = "".join(identity["sound"].drop_nulls())
        salt = self.salt or hashlib.sha256(sounds.encode()).hexdigest()[:32]
        hashes = (
            digest
            for kind in HASH_KINDS
            for value in identity[kind].drop_nulls().unique()
            for digest in _hash_value(salt, kind, value)
        )
        fingerprints = filter(None, identity.get_column("acoustic_fingerprint", default=()))
        return TrainingDataHashes(
            salt, self.hashes.union(hashes), b"".join([self.acoustic_fingerprints, *fingerprints])
        )

    def contains_value(self, kind: HashKind, value: str) -> bool:
        """Return whether a training clip had this sound hash, recording hash or speaker name."""
        return not self.hashes.isdisjoint(_hash_value(self.salt, kind, value))


def _hash_value(salt: str, kind: HashKind, value: str) -> list[str]:
    from cryctl.tables.columns import normalise_identifier, normalise_spelling, strip_leading_zeros

    keys = [value]
    if kind == "speaker":  # Format-1 models have only the second key.
        keys = [normalise_identifier(value), strip_leading_zeros(normalise_spelling(value))]
    return [hashlib.sha256(f"{salt}:{kind}:{key}".encode()).hexdigest()[:20] for key in keys]
