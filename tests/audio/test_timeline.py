"""Samples lie at the file's own times, in a full decode and after a seek."""

import numpy as np
import pytest
import soundfile

from cryctl.audio import chains, segments
from cryctl.audio.reader import RecordingReader
from cryctl.audio.samples import get_duration, read_audio, read_segments
from cryctl.errors import DataError
from tests.audio.files import (
    RATE,
    encode_file,
    find_onsets,
    generate_burst,
    generate_noise,
    save_bytes,
)

# AAC's encoder delay, where a container cannot signal it, plus the jitter that is tolerated.
TOLERANCE_S = 0.12


def get_time(packet):
    return packet.pts * packet.time_base


def shift_packets(get_shift_s):
    def edit_packets(packets):
        for packet in packets:
            packet.pts = packet.dts = packet.pts + round(
                get_shift_s(float(get_time(packet))) / packet.time_base
            )
        return packets

    return edit_packets


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("mkv", "aac"), ("mp4", "aac"), ("ts", "aac"), ("flv", "aac"), ("opus", "libopus")],
)
def test_lost_packets_become_a_gap(tmp_path, suffix, codec):
    path = encode_file(
        tmp_path / f"a.{suffix}",
        codec,
        samples=generate_burst(RATE, 10, 8),
        edit_packets=lambda packets: [p for p in packets if not 3 <= get_time(p) < 5],
    )
    with RecordingReader(path) as reader:
        assert find_onsets(reader.read(0, 20)) == pytest.approx([8], abs=TOLERANCE_S)
        assert find_onsets(reader.read(7.5, 9)) == pytest.approx([0.5], abs=TOLERANCE_S)
        assert len(reader.read(4.5, 6)) == 1.5 * RATE
        assert reader.gaps == [pytest.approx((3, 5), abs=0.15)]
        assert reader.duration == pytest.approx(10, abs=0.15)


def test_single_lost_packets_do_not_accumulate(tmp_path):
    path = encode_file(
        tmp_path / "a.webm",
        "libopus",
        samples=generate_burst(RATE, 10, 9),
        edit_packets=lambda packets: [p for index, p in enumerate(packets) if index % 10 != 5],
    )
    assert find_onsets(read_audio(path)) == pytest.approx([9], abs=0.06)


def test_damaged_transport_stream_keeps_its_timeline(tmp_path):
    samples = generate_burst(RATE, 10, 9)
    content = encode_file(tmp_path / "a.ts", "aac", samples=samples).read_bytes()
    packets = [content[offset : offset + 188] for offset in range(0, len(content), 188)]
    kept = [
        p for index, p in enumerate(packets) if index % 20 or not 30 < index < len(packets) * 0.8
    ]
    path = save_bytes(tmp_path / "b.ts", b"".join(kept))
    assert find_onsets(read_audio(path))[-1] == pytest.approx(9, abs=TOLERANCE_S)


@pytest.mark.parametrize(
    ("suffix", "video", "start", "expected_start"),
    [
        *[(suffix, True, 3, 3) for suffix in ("mkv", "mp4", "ts")],
        *[(suffix, False, 3, 3) for suffix in ("mkv", "mp4")],
        *[(suffix, True, 90, 90) for suffix in ("mkv", "ts")],
        ("ts", False, 3, 0),
        ("mkv", False, 36_000, 0),
    ],
)
def test_start_offset_of_the_audio_track(tmp_path, suffix, video, start, expected_start):
    samples = generate_burst(RATE, 3, 1)
    path = encode_file(tmp_path / f"a.{suffix}", "aac", samples=samples, video=video, start=start)
    with RecordingReader(path) as reader:
        onsets = find_onsets(reader.read(0, 100))
        assert onsets == pytest.approx([expected_start + 1], abs=TOLERANCE_S)
        assert sum(end - start for start, end in reader.gaps) == pytest.approx(
            expected_start, abs=TOLERANCE_S
        )
        assert reader.duration == pytest.approx(expected_start + 3, abs=0.2)


def test_timestamp_jitter_changes_no_sample(tmp_path):
    jitter = shift_packets(lambda time: 0.02 * np.sin(20 * time) * (time > 0.2))
    regular = encode_file(tmp_path / "a.mkv", "aac")
    irregular = encode_file(tmp_path / "b.mkv", "aac", edit_packets=jitter)
    np.testing.assert_array_equal(read_audio(irregular), read_audio(regular))


def test_fast_sample_clock_follows_the_timestamps(tmp_path):
    drift = shift_packets(lambda time: -0.1 * max(time, 0))
    samples = generate_burst(RATE, 20, 18)
    path = encode_file(tmp_path / "a.mkv", "aac", samples=samples, edit_packets=drift)
    assert find_onsets(read_audio(path)) == pytest.approx([16.2], abs=0.3)


def test_gap_of_days_is_rejected(tmp_path):
    jump = shift_packets(lambda time: 10**6 * (time > 1))
    with pytest.raises(DataError, match=r"skip 277\.8 hours"):
        read_audio(encode_file(tmp_path / "a.mkv", "aac", edit_packets=jump))


@pytest.mark.parametrize(
    ("suffix", "codec", "rates"),
    [
        ("opus", "libopus", (48_000, 48_000)),
        ("ogg", None, (44_100, 22_050)),
        ("flac", "flac", (RATE, RATE)),
        ("webm", "libopus", (48_000, 48_000)),
        ("m4a", "aac", (RATE, RATE)),
        ("ts", "aac", (RATE, RATE)),
    ],
)
def test_chained_streams_follow_one_another(tmp_path, suffix, codec, rates):
    content = b""
    for seconds, rate in zip((5, 4), rates, strict=True):
        link, samples = tmp_path / f"link.{suffix}", generate_burst(rate, seconds, 3)
        if codec:
            encode_file(link, codec, rate, samples=samples)
        else:
            soundfile.write(link, samples, rate)
        content += link.read_bytes()
    path = save_bytes(tmp_path / f"chain.{suffix}", content)
    assert find_onsets(read_audio(path)) == pytest.approx([3, 8], abs=0.2)
    assert get_duration(path) == pytest.approx(9, abs=0.25)
    with RecordingReader(path) as reader:
        assert find_onsets(reader.read(7, 9)) == pytest.approx([1], abs=0.2)


def test_large_ogg_chain_is_found_by_its_serial_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "_MAX_SEARCHED_BYTES", 0)
    monkeypatch.setattr(chains, "_READ_BYTES", 7)
    links = [encode_file(tmp_path / "a.opus", "libopus").read_bytes() for _ in range(2)]
    assert get_duration(save_bytes(tmp_path / "b.opus", b"".join(links))) == pytest.approx(4)


@pytest.mark.parametrize(
    ("suffix", "codec", "rate", "options", "tolerance"),
    [
        ("wav", "pcm_s16le", RATE, {}, 0),
        ("wav", "pcm_s24le", 11_025, {}, 1e-6),
        ("wav", "pcm_mulaw", 8_000, {}, 1e-6),
        ("flac", "flac", RATE, {}, 0),
        ("mov", "alac", 44_100, {}, 1e-6),
        ("caf", "alac", RATE, {}, 0),
        ("mp3", "mp3", 44_100, {}, 1e-6),
        ("mp3", "mp3", RATE, {"write_xing": "0"}, 1e-6),
        ("opus", "libopus", 48_000, {}, 1e-3),
        ("m4a", "aac", 44_100, {}, 0.01),
        ("aac", "aac", RATE, {}, 0.01),
        ("ts", "aac", RATE, {}, 0.01),
    ],
)
def test_seek_matches_a_full_decode(tmp_path, suffix, codec, rate, options, tolerance):
    time = np.arange(7 * rate) / rate
    chirp = 0.5 * np.sin(2 * np.pi * (300 + 40 * time) * time)
    path = encode_file(tmp_path / f"a.{suffix}", codec, rate, samples=chirp, **options)
    expected = read_audio(path)
    with RecordingReader(path) as reader:
        assert reader.can_seek
        assert reader.duration == pytest.approx(len(expected) / RATE, abs=0.03)
        for start, end in [(5.3, 6.1), (0, 1), (3, 5), (1.5, 2), (6.5, 9), (30, 31)]:
            actual = reader.read(start, end)
            np.testing.assert_allclose(
                actual, expected[round(start * RATE) : round(end * RATE)], atol=tolerance, rtol=0
            )


@pytest.mark.parametrize("mode", ["CONSTANT", "VARIABLE"])
@pytest.mark.parametrize("junk", [b"", bytes(1000)], ids=["intact", "spliced"])
def test_seek_in_mp3_of_any_bitrate_mode(tmp_path, mode, junk):
    path = tmp_path / "a.mp3"
    soundfile.write(
        path, generate_burst(22_050, 20, 17), 22_050, bitrate_mode=mode, compression_level=0.5
    )
    content = path.read_bytes()
    offset = content.index(content[:2], len(content) // 2)
    path.write_bytes(content[:offset] + junk + content[offset:])
    expected = read_audio(path)
    with RecordingReader(path) as reader:
        np.testing.assert_allclose(reader.read(16, 30), expected[16 * RATE :], atol=1e-6)


def test_read_segments_seeks_over_long_skips(tmp_path, monkeypatch):
    path = encode_file(tmp_path / "a.aiff", "pcm_s16be", samples=generate_noise(60 * RATE) / 32768)
    expected = read_audio(path)
    monkeypatch.setattr(segments, "MIN_SEEK_SECONDS", 10)
    starts, stream = [], RecordingReader.stream
    monkeypatch.setattr(
        RecordingReader, "stream", lambda self, start: starts.append(start) or stream(self, start)
    )
    ranges = [(50, 51), (20, 23), (22, 24), (25, 26)]
    clips = dict(read_segments(path, [*ranges, (80, 81)]))
    assert starts == [20 * RATE, 50 * RATE, 80 * RATE]
    for index, (start, end) in enumerate(ranges):
        np.testing.assert_array_equal(clips[index], expected[start * RATE : end * RATE])
    assert "lasts 60.00 s" in str(clips[4])
