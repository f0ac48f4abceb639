"""The push interface, file scanning and silence, with real models on synthetic audio."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import cryctl
from cryctl.audio.reader import RecordingReader
from cryctl.audio.samples import read_audio, write_wav
from cryctl.detection import file_sections, files
from cryctl.detection.files import scan_array, scan_files
from cryctl.detection.scanning import create_scanner
from cryctl.errors import DataError, UsageError
from cryctl.plugin.contracts import RATE
from cryctl.workers import Workers
from tests.audio.files import encode_file


def generate_noise(seconds, dbfs):
    noise = np.random.default_rng(0).standard_normal(round(seconds * RATE), np.float32)
    return noise * np.float32(10 ** (dbfs / 20))


@pytest.fixture(scope="module")
def recording(small_corpus):
    """Synthetic vocalisations, 3 s apart."""
    clips = [read_audio(path) for path in sorted(small_corpus.glob("*.wav"))[:9]]
    return np.concatenate([np.pad(clip, (0, 3 * RATE)) for clip in clips])


@pytest.fixture(scope="module")
def scanner():
    """The built-in detector. Reporting its background class too guarantees events."""
    return create_scanner(classes=cryctl.load("cry").classes, keep_scores=True)


@pytest.fixture(scope="module")
def clip_model(small_corpus):
    return cryctl.train(small_corpus / "features.parquet", plugin="svm:cry")


def push_blocks(scanner, samples, block_size):
    stream = scanner.open_stream()
    updates = [stream.push(samples[i:][:block_size]) for i in range(0, len(samples), block_size)]
    return [*updates, stream.flush()]


def list_transitions(updates):
    return [transition for update in updates for transition in update.transitions]


def test_scores_and_transitions_do_not_depend_on_block_size(scanner, recording, monkeypatch):
    monkeypatch.setattr("cryctl.detection.scanning.SCORE_DECIMALS", 12)
    whole, pieces = (push_blocks(scanner, recording, size) for size in (len(recording), 12_345))
    scores = np.concatenate([update.scores for update in whole])
    assert len(scores) == -(-len(recording) // scanner.layout.step)
    assert np.array_equal(scores, np.concatenate([update.scores for update in pieces]))
    assert list_transitions(whole) == list_transitions(pieces) != []


def test_a_transition_is_returned_by_the_push_that_reaches_its_offset(clip_model, recording):
    scanner, block_size = create_scanner(clip_model), 1000
    *updates, _ = push_blocks(scanner, recording[: 12 * RATE], block_size)
    assert {"start", "end"} == {transition.kind for transition in list_transitions(updates)}
    for index, update in enumerate(updates):
        for transition in update.transitions:
            assert index * block_size < round(transition.offset * RATE) <= (index + 1) * block_size


def test_the_caller_may_reuse_its_buffer(scanner, recording):
    stream, buffer, updates = scanner.open_stream(), np.empty(500, np.float32), []
    for buffer[:] in recording[:RATE].reshape(-1, 500):
        updates.append(stream.push(buffer))
    actual = np.concatenate([update.scores for update in [*updates, stream.flush()]])
    assert np.array_equal(actual.astype(np.float32), scanner.scan("-", [recording[:RATE]]).scores)
    with pytest.raises(UsageError, match="after flush"):
        stream.push(buffer)


def test_an_empty_stream_has_no_events(scanner):
    result = scanner.scan("-", [])
    assert (result.seconds, result.events, len(result.scores)) == (0, [], 0)


def test_memory_does_not_grow_with_the_stream():
    stream, block = create_scanner().open_stream(), generate_noise(5, -60)
    tracemalloc.start()
    sizes = []
    for _ in range(30):
        stream.push(block)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[5] < block.nbytes / 2


def test_streaming_imports_no_table_library():
    code = (
        "import sys; from cryctl.detection.scanning import create_scanner; "
        "create_scanner().open_stream().flush(); assert 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("jobs", [1, 3])
def test_parallel_chunks_and_batched_files_match_a_single_pass(
    scanner, recording, tmp_path, monkeypatch, jobs
):
    for module in files, file_sections:
        monkeypatch.setattr(module, "BLOCK_SAMPLES", 10 * RATE)
    monkeypatch.setattr(files, "_MIN_BATCH_COUNT", 2)
    lengths = [1, 9000, 2 * RATE, len(recording), 12 * RATE, 1280]
    paths = [tmp_path / f"{length}.wav" for length in lengths]
    for path, length in zip(paths, lengths, strict=True):
        write_wav(path, recording[:length])
    with Workers(jobs) as workers:
        results = scan_files(scanner, paths, workers, channel=None, skip_bad=False)
        results.append(scan_array(scanner, str(paths[3]), read_audio(paths[3]), workers))
    for path, actual in zip([*paths, paths[3]], results, strict=True):
        expected = scanner.scan(str(path), [read_audio(path)])
        assert (actual.seconds, actual.events) == (expected.seconds, expected.events)
        assert np.array_equal(actual.scores, expected.scores)


def test_unreadable_files_are_reported_together_or_skipped(scanner, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_MIN_BATCH_COUNT", 1)
    paths = [tmp_path / name for name in ("text.wav", "good.wav", "missing.wav")]
    paths[0].write_text("not audio")
    write_wav(paths[1], generate_noise(1, -30))
    with Workers(1) as workers:
        with pytest.raises(DataError, match=r"(?s)2 of 3 files.*text\.wav.*missing\.wav"):
            scan_files(scanner, paths, workers, channel=None, skip_bad=False)
        (result,) = scan_files(scanner, paths[:2], workers, channel=None, skip_bad=True)
    assert result.path == str(paths[1])


@pytest.fixture
def short_sections(monkeypatch):
    monkeypatch.setattr(files, "_MAX_SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(file_sections, "MIN_SECTION_SECONDS", 4)
    monkeypatch.setattr(file_sections, "_MIN_CONTEXT_RATIO", 0)


def scan_file(scanner, path, jobs=1):
    with Workers(jobs) as workers:
        return scan_files(scanner, [path], workers, channel=None, skip_bad=False)[0]


@pytest.mark.parametrize("uses_tracker", [True, False])
@pytest.mark.parametrize("stated_ratio", [0.6, 1, 1.9])
def test_sections_match_a_single_pass_whatever_duration_the_header_states(
    scanner,
    clip_model,
    recording,
    tmp_path,
    short_sections,
    monkeypatch,
    uses_tracker,
    stated_ratio,
):
    scanner = scanner if uses_tracker else create_scanner(clip_model, keep_scores=True)
    write_wav(path := tmp_path / "long.wav", recording[: 17 * RATE + 77])
    monkeypatch.setattr(RecordingReader, "stated_duration", 17 * stated_ratio)
    assert len(file_sections.plan_sections(path, 1, scanner.layout)) > 1
    actual, expected = scan_file(scanner, path, 2), scanner.scan(str(path), [read_audio(path)])
    assert (actual.seconds, actual.events) == (expected.seconds, expected.events)
    assert np.array_equal(actual.scores, expected.scores)


def test_a_gap_across_sections_is_not_recorded_time(scanner, tmp_path, short_sections):
    path = encode_file(
        tmp_path / "camera.mkv",
        "aac",
        samples=generate_noise(18, -30).astype(float),
        edit_packets=lambda packets: [p for p in packets if not 3 <= p.pts * p.time_base < 14],
    )
    result = scan_file(scanner, path)
    assert result.gaps.tolist() == [pytest.approx([3, 14], abs=0.15)]
    assert (result.seconds, result.recorded_seconds) == pytest.approx((18, 7), abs=0.2)
    assert np.array_equal(result.scores, scan_file(scanner, path, 3).scores)


def test_a_truncated_file_is_refused_in_sections(scanner, tmp_path, short_sections):
    path = encode_file(tmp_path / "cut.flac", "flac", samples=generate_noise(18, -30).astype(float))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(DataError, match="truncated"):
        scan_file(scanner, path)


def test_a_scanner_can_be_sent_to_a_cluster(scanner, recording):
    copy = pickle.loads(pickle.dumps(scanner))
    assert copy.scan("-", [recording[:RATE]]).events == scanner.scan("-", [recording[:RATE]]).events


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(8 * RATE),
        np.zeros(100),
        np.full(8 * RATE, 0.1),
        generate_noise(8, -90),
        generate_noise(8, -50),
        np.convolve(generate_noise(8, -42), np.full(16, 1 / 16)),
    ],
    ids=["zeros", "short", "DC offset", "dither", "hiss", "rumble"],
)
def test_a_model_trained_on_clips_reports_no_event_in_silence(clip_model, samples):
    assert create_scanner(clip_model, threshold=0.3).scan("-", [samples]).events == []


def test_a_model_trained_on_clips_finds_faint_sounds_and_not_the_pauses(clip_model, recording):
    samples = recording[: 12 * RATE]
    samples = samples / np.abs(samples).max() * 10 ** (-45 / 20)
    result = create_scanner(clip_model, threshold=0.3).scan(
        "-", [samples + generate_noise(12, -70)]
    )
    assert result.events
    for event in result.events:
        assert samples[round(event.start * RATE) : round(event.end * RATE)].any()
    assert sum(event.end - event.start for event in result.events) < 9
