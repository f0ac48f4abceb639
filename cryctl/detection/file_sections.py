"""Decodes and scores sections of files. A list of sections is one task for a worker."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

from cryctl.audio.reader import RecordingReader
from cryctl.detection.blocks import BLOCK_SAMPLES
from cryctl.detection.chunks import Chunk, ChunkSplitter, StepLayout
from cryctl.detection.scanning import Scanner, ScoredChunk
from cryctl.errors import DataError
from cryctl.plugin.contracts import RATE, Floats

MIN_SECTION_SECONDS = 300
_MIN_CONTEXT_RATIO = 10
"""A section is at least this many times as long as the context that it decodes again."""
_MAX_SECTION_COUNT = 16
"""Each section opens the file again, and seeking in an MP3 file indexes all earlier frames."""


@dataclass(frozen=True)
class FileSection:
    """Consecutive steps of a recording."""

    path: Path
    byte_count: float
    """Its share of the file's size, for progress reports."""
    seconds: float = 0.0
    """Its expected duration, or 0 if that is unknown."""
    first_step: int = 0
    end_step: int | None = None
    """``None`` for the end of the recording."""


@dataclass
class SectionScores:
    """The result of scoring a section."""

    section: FileSection
    chunks: list[ScoredChunk] = field(default_factory=list)
    gaps: Sequence[tuple[float, float]] = ()
    error: DataError | None = None


type SectionProgress = Callable[[FileSection, float], None]
"""Takes a section and the seconds of it that have been scored."""
type _ChunkGroup = list[tuple[SectionScores, Chunk]]


def plan_sections(path: Path, byte_count: int, layout: StepLayout) -> list[FileSection]:
    """Divide a long, seekable recording into sections that can be decoded in parallel."""
    with RecordingReader(path) as reader:
        seconds = reader.stated_duration or 0.0
        context_seconds = (layout.lookback + layout.lookahead) / RATE
        min_seconds = max(MIN_SECTION_SECONDS, _MIN_CONTEXT_RATIO * context_seconds)
        # An even count divides evenly between two cores.
        count = min(int(seconds / min_seconds) // 2 * 2, _MAX_SECTION_COUNT)
        if not (count and reader.can_seek):
            return [FileSection(path, byte_count, seconds)]
    step_count = int(seconds * RATE) // layout.step
    first_steps = [step_count * index // count for index in range(count)]
    return [
        FileSection(path, byte_count / count, seconds / count, first_step or 0, end_step)
        for first_step, end_step in pairwise([*first_steps, None])
    ]


def score_sections(
    scanner: Scanner,
    channel: int | None,
    thread_count: int,
    on_progress: SectionProgress | None,
    sections: Sequence[FileSection],
) -> list[SectionScores]:
    """Decode ``sections`` on this thread, and score their chunks on ``thread_count`` threads."""

    def score_group(group: _ChunkGroup) -> list[tuple[SectionScores, int, ScoredChunk]]:
        scored = scanner.score_chunks([chunk for _, chunk in group])
        return [
            (result, chunk.steps.stop, each)
            for (result, chunk), each in zip(group, scored, strict=True)
        ]

    results = [SectionScores(section) for section in sections]
    groups = _iter_chunk_groups(scanner.layout, results, channel)
    with ThreadPoolExecutor(max(thread_count, 1)) as pool:
        map_groups = partial(pool.map, buffersize=thread_count) if thread_count > 1 else map
        for group in map_groups(score_group, groups):
            for result, end_step, scored in group:
                result.chunks.append(scored)
                if on_progress:
                    step_count = end_step - result.section.first_step
                    on_progress(result.section, step_count * scanner.hop)
    return results


def split_blocks(
    layout: StepLayout, blocks: Iterable[Floats], first_step: int = 0, stop: int | None = None
) -> Iterator[Chunk]:
    """Yield long chunks. The last is final, unless ``blocks`` reach the position ``stop``."""
    splitter = ChunkSplitter(layout, max(BLOCK_SAMPLES // layout.step, 1), first_step)
    yield from filter(None, map(splitter.push_samples, blocks))
    yield splitter.cut_ready_steps() if splitter.position == stop else splitter.flush()


def _iter_chunk_groups(
    layout: StepLayout, results: Iterable[SectionScores], channel: int | None
) -> Iterator[_ChunkGroup]:
    """Yield the chunks in groups of about one block, and record each section's gaps or error."""
    group: _ChunkGroup = []
    sample_count = 0
    for result in results:
        first_step, end_step = result.section.first_step, result.section.end_step
        stop = None if end_step is None else layout.count_required_samples(end_step - 1)
        try:
            # A new reader for each section, since the state of an AAC decoder survives a seek.
            with RecordingReader(result.section.path, channel=channel) as reader:
                blocks = reader.stream(layout.get_context_start(first_step), stop)
                for chunk in split_blocks(layout, blocks, first_step, stop):
                    group.append((result, chunk))
                    sample_count += len(chunk.samples)
                    if sample_count >= BLOCK_SAMPLES:
                        yield group
                        group, sample_count = [], 0
                result.gaps = reader.gaps
        except DataError as error:
            result.error = error
    if group:
        yield group
