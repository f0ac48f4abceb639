"""The trained model: everything that ``predict`` and ``detect`` need, and its serialisation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from cryctl import __version__
from cryctl.acoustic_fingerprint import DESCRIPTOR_BYTES
from cryctl.audio.channels import DefaultChannel
from cryctl.errors import CryctlError, DataError, PluginError, format_list
from cryctl.features.extraction import Extraction, ExtractionRecord
from cryctl.model.archive import read_archive, write_archive
from cryctl.model.cascade_config import CascadeConfig, replace_target_scores
from cryctl.model.hysteresis_config import HysteresisConfig
from cryctl.model.learner_state import restore_learner, select_members, serialise_learner
from cryctl.plugin.contracts import Doubles, Features
from cryctl.plugin.registry import get_registry
from cryctl.training.dataset import MAX_CLASSES
from cryctl.training.fitted import FittedLearner
from cryctl.training.hashes import TrainingDataHashes
from cryctl.training.learner import Learner, LearnerRecord, LearnerRequest
from cryctl.training.normalisation import check_personal_clip_counts

type ModelInput = str | PathLike[str] | TrainedModel
"""A model file, the name of an installed model, or a model in memory."""

DEFAULT_MODEL_PATH: Path = Path("model.cry")
_MAX_WINDOW_SECONDS = 3600
_MIN_PROBABILITY = 1e-9


@dataclass(frozen=True)
class Provenance:
    """The conditions under which a model was trained."""

    request: LearnerRequest = field(default_factory=LearnerRequest)
    seed: int = 0
    windowed: bool = False
    """Whether the training clips were fixed-length windows."""
    clips: Mapping[str, int] = field(default_factory=dict)
    """The number of training clips of each class."""
    speakers: int = 0
    channel: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """The channel that ``--channel`` selected."""
    cryctl: str = __version__


@dataclass(frozen=True)
class Cascade:
    """The first stage of an adapted model, whose own classifier is the second stage."""

    base: TrainedModel
    config: CascadeConfig
    trained_windows: Mapping[str, Sequence[float]]
    """The alternating starts and ends of the reviewed windows, by hashed recording."""


@dataclass(frozen=True, repr=False)
class TrainedModel:
    """A fitted classifier with its feature extraction, as ``train`` and ``load`` return it."""

    classes: tuple[str, ...]
    extraction: Extraction
    fitted: FittedLearner
    window: float | None
    """The expected input duration in seconds; unknown for another tool's features."""
    background: str | None = None
    seen: TrainingDataHashes = field(default_factory=TrainingDataHashes)
    provenance: Provenance = field(default_factory=Provenance)
    _: KW_ONLY
    hysteresis: HysteresisConfig | None = None
    """The model's default event settings."""
    default_classes: tuple[str, ...] = ()
    """The classes that ``detect`` reports without ``--class``."""
    licence: str | None = None
    """The licence of the weights."""
    cascade: Cascade | None = None
    """Set by ``adapt``. ``extraction`` then computes the streams of both stages."""

    def __repr__(self) -> str:
        return f"<TrainedModel {self.fitted.learner.name}: {', '.join(self.classes)}>"

    @property
    def format_version(self) -> int:
        """The oldest file format whose readers interpret this model correctly."""
        learners = self.fitted.learner.iter_learners()
        has_new_steps = any(each.averaged_copies or each.as_published for each in learners)
        return 2 if has_new_steps or self.hysteresis or self.default_classes or self.cascade else 1

    def probabilities(
        self,
        features: Features,
        speakers: Iterable[str | None] | None = None,
        source: str = "The input",
        copies: Sequence[Features] = (),
    ) -> Doubles:
        """Return the class probabilities of some clips, with shape ``(clips, classes)``.

        Args:
            features: The clips' streams, as ``extraction`` computes them.
            speakers: Each clip's speaker. Only personal normalisation needs it.
            source: The name of the clips' source, for error messages.
            copies: The features of perturbed copies of the clips, to average over.
        """
        names = [None] if speakers is None else list(speakers)
        if is_personal := self.fitted.learner.personal:
            check_personal_clip_counts(names, source)
        probabilities = self.fitted.predict_probabilities(
            features, np.array(names) if is_personal else None, copies
        )
        if self.cascade is None:
            return probabilities
        base, config = self.cascade.base, self.cascade.config
        base_scores = base.probabilities(features)[:, base.classes.index(config.target)]
        target, seconds = self.classes.index(config.target), np.full(len(features), self.window)
        own_scores = probabilities[:, target]
        scores = config.combine_scores(base_scores, own_scores, own_scores * seconds, seconds)
        # The other classes share the remainder, in the second stage's proportions.
        others = (probabilities + _MIN_PROBABILITY) / _MIN_PROBABILITY
        return replace_target_scores(others, target, scores)

    def resolve_channel(self, requested: int | None) -> int | None:
        """Return the ``requested`` channel, or else the channel that the model was trained on."""
        trained = self.provenance.channel
        return DefaultChannel(trained) if requested is None and trained else requested

    def describe(self) -> list[str]:
        """Return the classifier's description of its fitted parameters, as lines of text."""
        return self.fitted.describe(self.classes)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model atomically to the file ``path``."""
        write_archive(Path(path), *_serialise_model(self))


@dataclass(frozen=True)
class _ModelHeader:
    """The schema of ``model.json``. Format 1 may lack the fields with defaults."""

    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=2, max_length=MAX_CLASSES)]
    window: Annotated[float, msgspec.Meta(gt=0, le=_MAX_WINDOW_SECONDS)] | None
    background: str | None
    provenance: Provenance
    extraction: ExtractionRecord
    learner: LearnerRecord
    hysteresis: HysteresisConfig | None = None
    default_classes: tuple[str, ...] = ()
    licence: str | None = None
    cascade: CascadeConfig | None = None
    base: dict[str, Any] | None = None


def load(path: str | PathLike[str] = DEFAULT_MODEL_PATH) -> TrainedModel:
    """Read a model. No code in the file is executed, and a corrupt file is refused.

    Args:
        path: A model file, or the name of an installed model, such as ``"cry"``.
    """
    file = resolve_model_path(path)
    try:
        return _restore_model(*read_archive(file))
    except PluginError as error:
        raise PluginError(f"Cannot use {path}: {error}") from error
    except DataError:
        raise
    except Exception as error:  # zipfile, zlib, json, numpy and plugins share no base class
        cause = error if isinstance(error, ValueError | CryctlError) else repr(error)
        raise DataError(
            f"{path} is damaged, or is not a cryctl model ({cause}). Copy or train it again."
        ) from error


def resolve_model(model: ModelInput) -> TrainedModel:
    """Load ``model`` unless it is already in memory."""
    return model if isinstance(model, TrainedModel) else load(model)


def resolve_model_path(model: str | PathLike[str]) -> Path:
    """Return the file ``model`` if it exists, or else that of the installed model of that name."""
    if (path := Path(model)).is_file():
        return path
    if installed_path := get_registry().find_model_path(str(model)):
        return installed_path
    names = format_list((entry.name for entry in get_registry().models), 20)
    raise DataError(
        f"There is no model at {model}. Train one, or give --model a model file or the name of an "
        f"installed model: {names}."
    )


def _serialise_model(model: TrainedModel) -> tuple[dict[str, Any], dict[str, Any]]:
    optional_fields = {
        "hysteresis": model.hysteresis and asdict(model.hysteresis),
        "default_classes": model.default_classes,
        "licence": model.licence,
    }
    header = {
        "format": model.format_version,
        "classes": model.classes,
        "window": model.window,
        "background": model.background,
        "provenance": asdict(model.provenance),
        "extraction": model.extraction.to_record(),
        "learner": model.fitted.learner.to_record(),
        **{key: value for key, value in optional_fields.items() if value},
    }
    members: dict[str, Any] = {"seen": [model.seen.salt, sorted(model.seen.hashes)]}
    if fingerprints := model.seen.acoustic_fingerprints:
        members["acoustic_fingerprints"] = np.frombuffer(fingerprints, np.uint8)
    if cascade := model.cascade:
        # The adapted model's own hashes include those of its base.
        base_header, base_members = _serialise_model(
            replace(cascade.base, seen=TrainingDataHashes())
        )
        header |= {"cascade": asdict(cascade.config), "base": base_header}
        members |= {f"base/{name}": value for name, value in base_members.items()}
        members["trained_windows"] = cascade.trained_windows
    return header, members | serialise_learner(model.fitted, "learner")


def _restore_model(stored_header: Mapping[str, Any], members: Mapping[str, Any]) -> TrainedModel:
    header = msgspec.convert(stored_header, _ModelHeader)
    classes = set(header.classes)
    if len(classes) < len(header.classes):
        raise ValueError("classes has duplicates")
    if unknown := {header.background, *header.default_classes} - {None, *classes}:
        raise ValueError(
            f"background or default_classes names {unknown.pop()!r}, which is no class"
        )
    extraction = Extraction.from_record(header.extraction)
    streams = {stream.name: stream for stream in extraction.streams}
    return TrainedModel(
        header.classes,
        extraction,
        restore_learner(
            Learner.from_record(header.learner, streams), "learner", members, len(classes)
        ),
        header.window,
        header.background,
        _restore_hashes(members),
        header.provenance,
        hysteresis=header.hysteresis,
        default_classes=header.default_classes,
        licence=header.licence,
        cascade=_restore_cascade(header, members, extraction),
    )


def _restore_hashes(members: Mapping[str, Any]) -> TrainingDataHashes:
    salt, hashes = msgspec.convert(members["seen"], tuple[str, frozenset[str]])
    fingerprints = members.get("acoustic_fingerprints", np.empty(0, np.uint8))
    if fingerprints.dtype != np.uint8 or fingerprints.size % DESCRIPTOR_BYTES:
        raise ValueError(
            f"acoustic_fingerprints has {fingerprints.size} values of {fingerprints.dtype}; "
            f"expected a multiple of {DESCRIPTOR_BYTES} bytes"
        )
    return TrainingDataHashes(salt, hashes, fingerprints.tobytes())


def _restore_cascade(
    header: _ModelHeader, members: Mapping[str, Any], extraction: Extraction
) -> Cascade | None:
    if header.cascade is None:
        return None
    if header.base is None or "cascade" in header.base or header.window is None:
        raise ValueError("cascade needs a window, and a base model that is not itself adapted")
    base = _restore_model(header.base, select_members(members, "base/"))
    if header.cascade.target not in set(header.classes) & set(base.classes):
        raise ValueError(
            f"cascade.target is {header.cascade.target!r}; expected a class of both stages"
        )
    if not set(base.extraction.streams) <= set(extraction.streams):
        raise ValueError("extraction lacks a stream of the base model")
    windows = msgspec.convert(members["trained_windows"], dict[str, list[float]])
    if any(len(bounds) % 2 or not np.isfinite(bounds).all() for bounds in windows.values()):
        raise ValueError("trained_windows is malformed; expected pairs of finite times")
    return Cascade(replace(base, seen=_restore_hashes(members)), header.cascade, windows)
