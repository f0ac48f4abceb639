"""Resolves the training options to learners, and ``--tune`` to a grid of candidates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from cryctl.errors import UsageError, format_list, make_unknown_name_error
from cryctl.features.catalogue import StreamCatalogue
from cryctl.features.extraction import Extraction
from cryctl.plugin.configuration import Configuration, ConfiguredPlugin, restore_plugin
from cryctl.plugin.contracts import Classifier, Stream
from cryctl.training.learner import MAX_COPIES, NORMALISATIONS, Learner, LearnerRequest, Normalise
from cryctl.training.tuning import Candidate

type Grid = Mapping[str, Sequence[Any]]
"""The values of each parameter: ``CLASSIFIER.SETTING``, ``select``, ``normalise``, ``augment``."""

HOST_PARAMETERS = ("select", "normalise", "augment")
MAX_GRID_POINTS = 256


def parse_grid(grid: Grid | None, option: str) -> dict[str, list[str]]:
    """Validate the parameter names of ``grid``, and return its distinct values as text."""
    parsed: dict[str, list[str]] = {}
    for key, values in (grid or {}).items():
        name = _normalise_parameter_name(key)
        if name not in HOST_PARAMETERS and "." not in name:
            raise UsageError(
                f"{option} names '{key}'; expected CLASSIFIER.SETTING, as in svm.cost, or one of "
                f"{format_list(HOST_PARAMETERS)}."
            )
        if name in parsed:
            raise UsageError(f"{option} names {name} twice; expected one list of values.")
        if isinstance(values, str):
            # The values of a list-valued setting contain commas themselves.
            values = values.split(";" if ";" in values else ",")
        texts = map(_format_value, values if isinstance(values, Iterable) else [values])
        parsed[name] = list(dict.fromkeys(filter(None, texts)))
        if len(parsed[name]) < 2:
            raise UsageError(
                f"{option} {name} has the values {parsed[name]}; expected two or more, separated "
                "by commas."
            )
    if (point_count := prod(map(len, parsed.values()))) > MAX_GRID_POINTS:
        raise UsageError(
            f"{option} has {point_count} combinations; expected at most {MAX_GRID_POINTS}."
        )
    return parsed


def list_fixed_parameters(request: LearnerRequest, settings: Mapping[str, Any] | None) -> list[str]:
    """Return the parameters to which ``request`` or ``settings`` gives a single value."""
    host_parameters = [name for name in HOST_PARAMETERS if getattr(request, name) is not None]
    return [*host_parameters, *map(_normalise_parameter_name, settings or ())]


def check_disjoint_parameters(grid: Grid, option: str, other_parameters: Iterable[str]) -> None:
    """Refuse a parameter of ``grid`` that another option also sets."""
    if shared := sorted(grid.keys() & other_parameters):
        raise UsageError(
            f"{option} varies {format_list(shared)}, which another option also sets; expected "
            "each parameter once."
        )


def _normalise_parameter_name(key: str) -> str:
    """Return the spelling of a parameter that grids use."""
    plugin, dot, setting = key.strip().removeprefix("--").partition(".")
    return plugin + dot + setting.replace("-", "_")


def expand_grid(grid: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    """Return every combination of the values; an empty grid has one, which is empty."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


class LearnerResolver:
    """Builds the learners of one run, and tracks which grid parameters applied to any."""

    def __init__(self, catalogue: StreamCatalogue, configuration: Configuration):
        self._catalogue = catalogue
        self._configuration = configuration
        self._classifiers: dict[str, ConfiguredPlugin[Classifier]] = {}
        self._requested_parameters: set[str] = set()
        self._applied_parameters: set[str] = set()

    def add_classifier(self, classifier: Any) -> str:
        """Make a configured plugin or a scikit-learn estimator resolvable, and return its name."""
        if not isinstance(classifier, ConfiguredPlugin):
            classifier = self._configuration.wrap_estimator(classifier)
        name, suffix = classifier.name, 1
        while name in self._classifiers:
            name = f"{classifier.name} {(suffix := suffix + 1)}"
        self._classifiers[name] = classifier
        return str(name)

    def resolve_candidates(
        self, request: LearnerRequest, fixed_values: Mapping[str, str] | None = None
    ) -> tuple[Candidate, ...]:
        """Return one candidate for each distinct learner on the grid ``request.tune``.

        ``fixed_values`` apply to all candidates. A parameter of a classifier that the learner
        does not contain is omitted from the candidates' values.
        """
        candidates: list[Candidate] = []
        for point in expand_grid(request.tune):
            values = {**(fixed_values or {}), **point}
            learner = self._resolve_learner(request, values)
            applied = {key: text for key, text in values.items() if _has_parameter(learner, key)}
            self._requested_parameters.update(values)
            self._applied_parameters.update(applied)
            if all(learner != other.learner for other in candidates):
                candidates.append(Candidate(applied, learner))
        return tuple(candidates)

    def build_extraction(self, learners: Iterable[Learner]) -> Extraction:
        """Return the extraction of all streams of ``learners``."""
        streams = (stream for learner in learners for stream in learner.get_all_streams())
        return self._catalogue.build_extraction(streams)

    def check_all_used(self) -> None:
        """Refuse a setting, preset or grid parameter that applied to no learner."""
        self._configuration.check_all_used()
        if unused := sorted(self._requested_parameters - self._applied_parameters):
            raise UsageError(
                f"Cannot vary {format_list(unused)}; expected a setting of a classifier that this "
                "run trains, select (for vector streams), normalise or augment."
            )

    def _resolve_learner(self, request: LearnerRequest, values: Mapping[str, str]) -> Learner:
        """Build the learner, refusing streams and options that it cannot use."""
        has_fixed_selection = request.select is not None
        request = _override_request(request, values)
        if request.normalise not in (None, *NORMALISATIONS):
            raise make_unknown_name_error("normalisation", str(request.normalise), NORMALISATIONS)
        if request.select is not None and request.select < 1:
            raise UsageError(f"--select is {request.select}; expected at least 1.")
        if not 0 <= (request.augment or 0) <= MAX_COPIES:
            raise UsageError(f"--augment is {request.augment}; expected 0 to {MAX_COPIES}.")
        if request.average and request.augment is None:
            raise UsageError("--average uses the perturbed copies, so it needs --augment N.")
        learner = self._build_learner(request, values, ())
        if has_fixed_selection and not _has_parameter(learner, "select"):
            raise UsageError(
                f"--select applies to vector streams, but {learner.name} takes only frame streams."
            )
        return learner

    def _build_learner(
        self, request: LearnerRequest, values: Mapping[str, str], ancestors: tuple[str, ...]
    ) -> Learner:
        name, _, own_features = request.plugin.strip().partition(":")
        if name in ancestors:
            raise UsageError(f"{name} cannot be a member of itself.")
        classifier = self._build_classifier(name, values)
        features = [own_features] if own_features else request.features
        with classifier.entry.wrap_plugin_errors():
            member_names = classifier.plugin.members()
        inherited = replace(request, features=features, calibrate=False, average=False)
        members = tuple(
            self._build_learner(replace(inherited, plugin=member), values, (*ancestors, name))
            for member in member_names
        )
        requested_streams = self._catalogue.resolve_streams(features)
        streams = self._choose_streams(classifier.plugin, requested_streams)
        default_normalise: Normalise = "global" if classifier.plugin.normalised else "none"
        normalise = (request.normalise or default_normalise) if streams else "none"
        has_vectors = any(not stream.hop for stream in streams)
        select = request.select if has_vectors else None
        learner = Learner(
            request.plugin.strip(),
            classifier,
            streams,
            normalise,
            select,
            request.calibrate,
            members,
            augment=request.augment or 0,
            averaged_copies=(request.augment or 0) * request.average,
            as_published=request.as_published and has_vectors,
        )
        # Members share --features, and each takes only the kind of stream that it supports.
        if own_features or not ancestors:
            _check_streams_used(learner, requested_streams)
        return learner

    def _build_classifier(
        self, name: str, values: Mapping[str, str]
    ) -> ConfiguredPlugin[Classifier]:
        prefix = f"{name}."
        settings = {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}
        if name in self._classifiers:
            if settings:
                raise UsageError(
                    f"Cannot vary the parameters of the estimator {name}; wrap it in "
                    "scikit-learn's GridSearchCV, or pass one estimator for each value."
                )
            return self._classifiers[name]
        classifier = self._configuration.build_plugin("classifier", name)
        if not settings:
            return classifier
        record = classifier.to_record()
        record["settings"] |= settings
        return restore_plugin("classifier", record)

    def _choose_streams(
        self, classifier: Classifier, requested: Sequence[Stream]
    ) -> tuple[Stream, ...]:
        """Replace the default vector streams by any requested ones, and likewise for frames."""
        defaults = [self._catalogue.get_default_stream(name) for name in classifier.streams]
        streams: list[Stream] = []
        for has_frames in dict.fromkeys(bool(stream.hop) for stream in defaults):
            chosen = [s for s in dict.fromkeys(requested) if bool(s.hop) == has_frames]
            streams += chosen or [s for s in defaults if bool(s.hop) == has_frames]
        return tuple(streams)


def _format_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_format_value, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value).strip()


def _override_request(request: LearnerRequest, values: Mapping[str, str]) -> LearnerRequest:
    overrides: dict[str, Any] = {}
    for key in values.keys() & set(HOST_PARAMETERS):
        text = values[key].lower()
        if key == "normalise":
            overrides[key] = text
        elif text.isdecimal():
            overrides[key] = int(text)
        elif key == "select" and text in ("all", "none"):
            overrides[key] = None
        else:
            expected = "an integer or 'all'" if key == "select" else "an integer"
            raise UsageError(f"{key} has the value '{values[key]}'; expected {expected}.")
    return replace(request, **overrides)


def _has_parameter(learner: Learner, key: str) -> bool:
    if key == "select":
        return any(not stream.hop for stream in learner.get_all_streams())
    classifier_names = {each.classifier.name for each in learner.iter_learners()}
    return key in HOST_PARAMETERS or key.partition(".")[0] in classifier_names


def _check_streams_used(learner: Learner, requested: Sequence[Stream]) -> None:
    used = learner.get_all_streams()
    if unused := [stream for stream in requested if stream not in used]:
        kind = "frames" if unused[0].hop else "one vector per clip"
        raise UsageError(
            f"{learner.classifier.name} cannot take {format_list(s.name for s in unused)}, which "
            f"holds {kind}; expected streams like {format_list(s.name for s in used)}."
        )
