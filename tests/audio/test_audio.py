import io
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from cryctl.audio import ffmpeg, segments
from cryctl.audio.samples import (
    convert_array,
    convert_blocks,
    encode_wav,
    get_duration,
    read_audio,
    read_segments,
    stream_audio,
    write_wav,
)
from cryctl.corpus.directory import list_audio_files
from cryctl.errors import DataError, UsageError
from tests.audio.files import (
    build_wav,
    encode_file,
    generate_noise,
    generate_tone,
    read_pipe,
    save_bytes,
)

PCM_TYPES = ["u8", "s16le", "s24le", "s32le", "f32le", "f64le", "mulaw", "alaw"]
SIZED_FORMATS = [
    *[("wav", f"pcm_{pcm_type}", 16_000, {}) for pcm_type in PCM_TYPES],
    ("wav", "adpcm_ms", 22_050, {}),
    ("wav", "adpcm_ima_wav", 11_025, {}),
    ("wav", "pcm_s24le", 192_000, {"rf64": "always"}),
    ("w64", "pcm_s16le", 16_000, {}),
    ("aiff", "pcm_s16be", 44_100, {}),
    ("caf", "pcm_s16le", 16_000, {}),
    ("caf", "adpcm_ima_qt", 16_000, {}),
    ("flac", "flac", 48_000, {}),
    ("mp3", "mp3", 44_100, {}),
    ("m4a", "aac", 44_100, {"movflags": "faststart"}),
    ("mp4", "aac", 48_000, {"video": True}),
    ("mkv", "flac", 16_000, {"video": True}),
]
UNSIZED_FORMATS = [("opus", "libopus", 48_000, {}), ("aac", "aac", 16_000, {})]


@pytest.mark.parametrize(("suffix", "codec", "rate", "options"), SIZED_FORMATS + UNSIZED_FORMATS)
def test_format_is_detected_by_content(tmp_path, suffix, codec, rate, options):
    path = encode_file(tmp_path / f"tone.{suffix}", codec, rate, **options)
    path = path.rename(tmp_path / "12:30 bébé's 100%d,[a];=.MP3")
    samples = read_audio(path)
    assert samples.dtype == np.float32
    assert len(samples) / 16_000 == pytest.approx(2, abs=0.15) == get_duration(path)
    second = samples[8_000:24_000]
    assert np.abs(np.fft.rfft(second)).argmax() == 440
    assert second.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.06)


@pytest.mark.parametrize(("suffix", "codec", "rate", "options"), SIZED_FORMATS)
def test_truncated_file_is_rejected(tmp_path, suffix, codec, rate, options):
    path = encode_file(tmp_path / f"tone.{suffix}", codec, rate, **options)
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(DataError, match=r"tone\.\w+: .*(truncated|damaged)"):
        read_audio(path)


@pytest.mark.parametrize("pcm_type", PCM_TYPES)
def test_direct_wav_reader_matches_ffmpeg(tmp_path, pcm_type):
    path = encode_file(tmp_path / "a.wav", f"pcm_{pcm_type}", 22_050)
    with ffmpeg.open_path(str(path)) as track:
        expected = np.concatenate(list(convert_blocks(track.iter_blocks(), None, "reference")))
    np.testing.assert_array_equal(read_audio(path), expected)
    np.testing.assert_array_equal(read_pipe(path.read_bytes()), expected)


def test_frame_may_span_two_reads():
    class ShortReader(io.BytesIO):
        def read1(self, size):
            return super().read1(min(size, 7))

    blocks = stream_audio(ShortReader(build_wav(generate_noise(50, 2))))
    np.testing.assert_array_equal(
        np.concatenate(list(blocks)), convert_array(generate_noise(50, 2), 16_000)
    )


def test_amr_discontinuous_transmission_keeps_its_duration(tmp_path):
    speech, pause = 25 * (b"\x3c" + generate_noise(16).tobytes()[:31]), 50 * b"\x7c"
    samples = read_audio(save_bytes(tmp_path / "a.amr", b"#!AMR\n" + 2 * (pause + speech)))
    is_audible = np.abs(samples).reshape(6, 8_000)[:, 4000:7000].max(axis=1) > 2e-3
    assert is_audible.tolist() == 2 * [False, False, True]


def test_sample_rate_may_change_within_a_file(tmp_path):
    parts = [encode_file(tmp_path / f"{r}.mp3", "mp3", r, write_xing="0") for r in (44_100, 22_050)]
    spliced = save_bytes(tmp_path / "both.mp3", b"".join(part.read_bytes() for part in parts))
    samples = read_audio(spliced)
    assert len(samples) / 16_000 == pytest.approx(4.1, abs=0.1)
    assert np.abs(np.fft.rfft(samples[-24_000:-8_000])).argmax() == 440


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
@pytest.mark.parametrize("channels", [1, 2, 9])
def test_files_pipes_and_arrays_give_identical_samples(tmp_path, rate, channels):
    integers = generate_noise(80_000, channels)
    content = build_wav(integers, rate, trailer=b"LIST\4\0\0\0INFO")
    samples = read_audio(save_bytes(tmp_path / "a.wav", content))
    expected = soxr.resample(integers.mean(axis=1) / 32768, rate, 16_000)
    np.testing.assert_allclose(samples, expected, atol=1e-5)
    np.testing.assert_array_equal(read_pipe(content), samples)
    for array in (
        integers,
        integers.T,
        integers / 32768,
        integers.astype(np.int32) << 16,
        integers.astype(">i2"),
    ):
        np.testing.assert_array_equal(convert_array(array, rate), samples)


def test_channel_selection(tmp_path):
    integers = generate_noise(1000, 3)
    path = save_bytes(tmp_path / "a.wav", build_wav(integers))
    np.testing.assert_array_equal(read_audio(path, channel=3), integers[:, 2] / 32768)
    with pytest.raises(DataError, match="no channel 4, only 3"):
        read_audio(path, channel=4)
    with pytest.raises(UsageError, match="expected at least 1"):
        read_audio(path, channel=0)


def test_unsigned_samples_are_centred():
    assert convert_array(np.array([0, 128, 192], np.uint8), 16_000).tolist() == [-1, 0, 0.5]


def test_single_sample_survives_resampling():
    assert convert_array([0.5], 96_000).tolist() == [0.5]


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        ([0.0, np.nan], 16_000, "NaN"),
        ([0.0, 1e300], 16_000, "beyond full scale"),
        ([], 16_000, "shape"),
        (["a"], 16_000, "expected numbers"),
        (np.zeros((2, 2, 2)), 16_000, "one or two axes"),
        ([100, -200], 16_000, "would be silence"),
        ([0.0], 44.1, "44.1 Hz"),
    ],
)
def test_invalid_array_is_rejected(samples, rate, cause):
    with pytest.raises(DataError, match=cause):
        convert_array(samples, rate)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "0 bytes"),
        (b"some notes\n" * 50, "not audio"),
        (build_wav(generate_noise(0)), "no samples"),
        (build_wav(generate_noise(0), trailer=b"LIST\4\0\0\0INFO"), "no samples"),
        (build_wav(np.array([0, np.inf], np.float32)), "infinite"),
        (build_wav(generate_noise(100), rate=1), "1 Hz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_the_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(DataError, match=rf"bad\.wav: .*{cause}"):
        read_audio(save_bytes(tmp_path / "bad.wav", content))


def test_playlist_is_rejected(tmp_path):
    write_wav(tmp_path / "private.wav", generate_tone())
    playlist = save_bytes(tmp_path / "list.wav", b"ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(DataError, match="not audio"):
        read_audio(playlist)


def test_fifo_and_missing_file_are_rejected_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    with pytest.raises(DataError, match="is a pipe"):
        read_audio(tmp_path / "pipe.wav")
    with pytest.raises(DataError, match="no such file"):
        read_audio(tmp_path / "missing.wav")


@given(st.integers(0, 59), st.binary(min_size=1, max_size=4))
def test_corrupt_header_gives_samples_or_data_error(tmp_path_factory, offset, damage):
    content = bytearray(build_wav(generate_noise(2000)))
    content[offset : offset + len(damage)] = damage
    path = save_bytes(tmp_path_factory.getbasetemp() / "damaged.wav", content)
    for read in (lambda: read_audio(path), lambda: read_pipe(content)):
        try:
            assert np.isfinite(read()).all()
        except DataError as error:
            assert str(error).startswith((str(path), "standard input"))


@pytest.mark.parametrize("stated_bytes", [0, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_placeholder_size_reads_to_the_end(tmp_path, stated_bytes):
    content = build_wav(generate_noise(5000), stated_bytes=stated_bytes)
    np.testing.assert_array_equal(read_pipe(content), generate_noise(5000) / 32768)
    np.testing.assert_array_equal(
        read_audio(save_bytes(tmp_path / "a.wav", content)), read_pipe(content)
    )


def test_wav_size_wraps_around_at_4_gib(tmp_path):
    path = save_bytes(tmp_path / "night.wav", build_wav(generate_noise(1600)))
    os.truncate(path, path.stat().st_size + (1 << 32))  # sparse
    assert get_duration(path) == pytest.approx((1600 + (1 << 31)) / 16_000)
    assert len(dict(read_segments(path, [(5, 6)]))[0]) == 16_000


def test_pipe_requires_wav_or_rate():
    raw = generate_noise(3000).tobytes()
    np.testing.assert_array_equal(
        read_pipe(raw, rate=8_000), convert_array(generate_noise(3000), 8_000)
    )
    with pytest.raises(DataError, match="--rate"):
        read_pipe(raw)


@pytest.mark.parametrize("rate", [None, 16_000])
def test_pipe_is_yielded_without_buffering(rate):
    read_fd, write_fd = os.pipe()
    with os.fdopen(read_fd, "rb") as source, ThreadPoolExecutor(1) as pool:
        blocks, received = stream_audio(source, rate=rate), 0
        with os.fdopen(write_fd, "wb", buffering=0) as sink:
            sink.write(b"" if rate else build_wav(generate_noise(0), stated_bytes=0xFFFFFFFF))
            for sent in (4000, 8000, 12_000):
                sink.write(generate_noise(4000).tobytes())
                while received < sent - 1600:
                    received += len(pool.submit(next, blocks).result(timeout=30))
        assert received + sum(map(len, blocks)) == 12_000


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = save_bytes(
        tmp_path_factory.mktemp("audio") / "six.wav", build_wav(generate_noise(6 * 22_050), 22_050)
    )
    return path, read_audio(path)


@given(st.lists(st.tuples(st.integers(0, 95_999), st.integers(1, 50_000)), max_size=8))
def test_segments_equal_slices_of_a_full_decode(recording, ranges):
    path, samples = recording
    ranges = [(first, min(first + length, 100_000)) for first, length in ranges]
    time_ranges = [(first / 16_000, last / 16_000) for first, last in ranges]
    clips = dict(read_segments(path, [*time_ranges, (None, None), (5, None), (None, 1)]))
    expected = [
        *(samples[first:last] for first, last in ranges),
        samples,
        samples[80_000:],
        samples[:16_000],
    ]
    assert sorted(clips) == list(range(len(expected)))
    for index, clip in enumerate(expected):
        np.testing.assert_array_equal(clips[index], clip)


@pytest.mark.parametrize(
    ("time_range", "cause"),
    [
        ((2, 1), "does not end after it starts"),
        ((1, 1), "does not end after it starts"),
        ((-1, 1), "is invalid"),
        ((float("nan"), 1), "is invalid"),
        ((5, 6.5), "outside the recording, which lasts 6.00 s"),
        ((6, 6.1), "outside"),
        ((7, None), "outside"),
        ((1000, 5000), "outside.*in seconds"),
    ],
)
def test_invalid_range_does_not_affect_other_segments(recording, time_range, cause):
    clips = dict(read_segments(recording[0], [time_range, (5, 6.49)]))
    assert len(clips[1]) == 16_000
    with pytest.raises(DataError, match=rf"six\.wav: .*{cause}"):
        raise clips[0]


def test_long_recording_is_segmented_in_constant_memory(tmp_path):
    path = save_bytes(
        tmp_path / "long.wav", build_wav(generate_noise(0), stated_bytes=2 * 16_000 * 1801)
    )
    os.truncate(path, 44 + 2 * 16_000 * 1801)
    time_ranges = [(None, None), *((start, start + 2) for start in range(1799, 0, -5))]
    tracemalloc.start()
    results = read_segments(path, time_ranges)
    index, error = next(results)
    lengths = [len(clip) for _, clip in results]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert index == 0
    assert "--window" in str(error)
    assert lengths == [32_000] * 360
    assert peak < 3_000_000


def test_clip_limit_applies_without_a_stated_duration(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "MAX_CLIP_SECONDS", 1)
    path = encode_file(tmp_path / "a.mp3", "mp3", write_xing="0")
    assert "too long" in str(dict(read_segments(path, [(None, None)]))[0])


def test_write_wav_round_trips_and_clips(tmp_path):
    samples = convert_array(generate_noise(500), 16_000)
    write_wav(tmp_path / "a.wav", samples)
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav"), samples)
    assert read_pipe(encode_wav(np.array([2.0, -2.0]))).tolist() == [32767 / 32768, -1]


def test_real_recordings_decode_to_their_stated_duration(corpora):
    files = list_audio_files(corpora)
    # FFmpeg drops the last packet of this phone's uploads unless told not to.
    for path in files[::20] + [path for path in files if path.name.startswith("ed31b187")]:
        assert len(read_audio(path)) / 16_000 == pytest.approx(get_duration(path), abs=0.15), path
