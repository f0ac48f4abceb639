"""Runs extractors, or any function of a clip's samples, over a source's clips on the workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from cryctl.acoustic_fingerprint import compute_acoustic_fingerprint
from cryctl.features.batch import ClipBatch, MetadataRow, build_metadata, group_by_size
from cryctl.features.extraction import Extraction
from cryctl.features.hashing import compute_fingerprint
from cryctl.features.jobs import DecodedClip, run_jobs
from cryctl.features.source import Source
from cryctl.plugin.contracts import RATE, Features, Floats
from cryctl.workers import Workers

_GROUP_SAMPLES = 1 << 20

type Perturbation = Callable[[Floats], Sequence[Floats]]
"""Returns perturbed copies of a clip, the same number for every clip. It must be picklable."""


@dataclass(frozen=True)
class BatchExtractor:
    """Computes ``extraction`` for each clip, and ``copy_extraction`` for its perturbed copies."""

    extraction: Extraction
    acoustic_fingerprints: bool = True
    perturb: Perturbation | None = None
    copy_extraction: Extraction | None = None

    def iter_batches(
        self,
        source: Source,
        workers: Workers,
        rows: Sequence[int] | None = None,
        *,
        completed_count: int = 0,
    ) -> Iterator[ClipBatch]:
        """Yield the readable clips at ``rows`` in any order, then report the unreadable ones."""
        results = run_jobs(
            source, self._extract_batch, workers, rows, completed_count=completed_count
        )
        return (batch for batch in results if batch is not None)

    def _extract_batch(self, clips: Iterable[DecodedClip]) -> ClipBatch | None:
        copy_extraction = self.copy_extraction or self.extraction
        metadata: list[MetadataRow] = []
        rows, values, copy_values = [], [], []
        # One stage at a time, because an extractor evicts the other stages from the CPU's caches.
        for group in group_by_size(clips, lambda clip: len(clip.samples), _GROUP_SAMPLES):
            rows += [clip.row for clip in group]
            metadata += map(self._compute_metadata, group)
            for clip in group:
                values.append(self.extraction.extract(clip.samples))
                copies = self.perturb(clip.samples) if self.perturb else ()
                copy_values.append([copy_extraction.extract(copy) for copy in copies])
        if not rows:
            return None
        return ClipBatch(
            np.array(rows, np.intp),
            build_metadata(metadata),
            Features.of(self.extraction.streams, values),
            tuple(Features.of(copy_extraction.streams, c) for c in zip(*copy_values, strict=True)),
        )

    def _compute_metadata(self, clip: DecodedClip) -> MetadataRow:
        samples = clip.samples
        acoustic = compute_acoustic_fingerprint(samples) if self.acoustic_fingerprints else None
        return len(samples) / RATE, compute_fingerprint(samples, clip.recording_hash), acoustic


def map_clips[Result](
    source: Source,
    function: Callable[[Floats], Result],
    workers: Workers,
    rows: Sequence[int] | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield each readable clip's row with ``function`` of its samples, in any order."""
    return chain.from_iterable(run_jobs(source, partial(_apply_to_clips, function), workers, rows))


def _apply_to_clips[Result](
    function: Callable[[Floats], Result], clips: Iterable[DecodedClip]
) -> list[tuple[int, Result]]:
    return [(clip.row, function(clip.samples)) for clip in clips]
