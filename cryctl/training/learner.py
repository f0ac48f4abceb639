"""A learner: a classifier together with the host's steps before and after it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NotRequired, TypedDict, get_args

import msgspec

from cryctl.features.extraction import Extraction
from cryctl.plugin.configuration import ConfiguredPlugin, PluginRecord, restore_plugin
from cryctl.plugin.contracts import Classifier, Stream
from cryctl.training.normalisation import MAX_Z_SCORE

type Normalise = Literal["global", "personal", "none"]
NORMALISATIONS: tuple[Normalise, ...] = get_args(Normalise.__value__)
MAX_COPIES = 32

type _CopyCount = Annotated[int, msgspec.Meta(ge=0, le=MAX_COPIES)]


@dataclass(frozen=True)
class LearnerRequest:
    """The training options, as the user gave them. Models store it under these field names."""

    plugin: str = "svm"
    """A classifier name, optionally with its streams, as in ``svm:cry``."""
    features: Sequence[str] = ()
    normalise: Normalise | None = None
    select: int | None = None
    calibrate: bool = False
    augment: int | None = None
    average: bool = False
    """Whether predictions are averaged over the perturbed copies."""
    tune: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The candidate values of each tuned parameter, as text."""
    target: str | None = None
    as_published: bool = False


class LearnerRecord(TypedDict):
    """The stored form of a learner. Optional keys are omitted at their default."""

    name: str
    classifier: PluginRecord
    streams: list[str]
    normalise: Normalise
    select: int | None
    calibrate: bool
    members: list[LearnerRecord]
    augment: NotRequired[_CopyCount]
    averaged_copies: NotRequired[_CopyCount]
    as_published: NotRequired[bool]


@dataclass(frozen=True)
class Learner:
    """A request with its classifier and streams resolved."""

    name: str
    classifier: ConfiguredPlugin[Classifier]
    streams: tuple[Stream, ...]
    normalise: Normalise = "none"
    select: int | None = None
    calibrate: bool = False
    members: tuple[Learner, ...] = ()
    augment: int = 0
    """The number of perturbed copies of each training clip."""
    averaged_copies: int = 0
    """The number of perturbed copies whose probabilities are averaged with a clip's own."""
    as_published: bool = False
    """Follow Huckvale (2018): unclipped z-scores, and selection on all training speakers."""

    @classmethod
    def from_record(cls, record: LearnerRecord, streams: Mapping[str, Stream]) -> Learner:
        """Invert ``to_record``. ``streams`` maps the stored stream names to their streams."""
        if not (record["streams"] or record["members"]):
            raise ValueError(f"the learner {record['name']} has neither streams nor members")
        return cls(
            record["name"],
            restore_plugin("classifier", record["classifier"]),
            tuple(streams[name] for name in record["streams"]),
            record["normalise"],
            record["select"],
            record["calibrate"],
            tuple(cls.from_record(member, streams) for member in record["members"]),
            record.get("augment", 0),
            record.get("averaged_copies", 0),
            record.get("as_published", False),
        )

    def to_record(self) -> LearnerRecord:
        record: LearnerRecord = {
            "name": self.name,
            "classifier": self.classifier.to_record(),
            "streams": [stream.name for stream in self.streams],
            "normalise": self.normalise,
            "select": self.select,
            "calibrate": self.calibrate,
            "members": [member.to_record() for member in self.members],
        }
        if self.augment:
            record["augment"] = self.augment
        if self.averaged_copies:
            record["averaged_copies"] = self.averaged_copies
        if self.as_published:
            record["as_published"] = True
        return record

    def build_recipe(self, extraction: Extraction) -> dict[str, Any]:
        """Return the record, with the records of the extractors of its streams."""
        used = extraction.select_streams(stream.name for stream in self.get_all_streams())
        return {**self.to_record(), "extractors": used.to_record()["extractors"]}

    def iter_learners(self) -> Iterator[Learner]:
        """Yield this learner and, recursively, its members."""
        yield self
        for member in self.members:
            yield from member.iter_learners()

    def get_all_streams(self) -> list[Stream]:
        return [stream for learner in self.iter_learners() for stream in learner.streams]

    @property
    def personal(self) -> bool:
        """Whether this learner or a member normalises each speaker separately."""
        return any(learner.normalise == "personal" for learner in self.iter_learners())

    @property
    def max_z_score(self) -> float | None:
        """The bound on the z-scores of vector streams, or ``None`` if they are not clipped."""
        return None if self.as_published else MAX_Z_SCORE

    @property
    def has_shared_inputs(self) -> bool:
        """Whether the classifier receives the same feature values in every fold."""
        return not (self.normalise == "global" or self.select or self.members)
