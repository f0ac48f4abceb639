"""Files with unusual headers, scales or channels are read completely, or rejected."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from cryctl import _native
from cryctl.audio.formats import is_audio
from cryctl.audio.samples import convert_array, convert_blocks, get_duration, read_audio
from cryctl.errors import DataError
from tests.audio.files import (
    RATE,
    build_wav,
    encode_file,
    generate_noise,
    generate_tone,
    read_pipe,
    save_bytes,
)

NOISE = generate_noise(RATE)
EXPECTED = NOISE / 32768
PADDING = bytes(2000)


@pytest.fixture(params=["file", "pipe"])
def read_bytes(request, tmp_path):
    if request.param == "pipe":
        return read_pipe
    return lambda content: read_audio(save_bytes(tmp_path / "a.wav", content))


@pytest.mark.parametrize("following", [bytes(8), b"loud\x10\0\0\0", b"LOUDEST!"])
def test_stale_wav_header_reads_to_the_end(read_bytes, following):
    samples = NOISE.copy()
    samples[1000:1004] = np.frombuffer(following, np.int16)
    actual = read_bytes(build_wav(samples, stated_bytes=2000))
    np.testing.assert_array_equal(actual, samples / 32768)


@pytest.mark.parametrize(
    "trailer",
    [
        b"LIST\xd0\7\0\0" + PADDING,
        b"abcd\1\0\0\0x\0wxyz\xd0\7\0\0" + PADDING,
        b"ID3\3\0" + PADDING,
        b"TAG" + bytes(125),
    ],
    ids=["list", "unknown chunks", "id3v2", "id3v1"],
)
def test_trailing_metadata_is_not_audio(read_bytes, trailer):
    np.testing.assert_array_equal(read_bytes(build_wav(NOISE, trailer=trailer)), EXPECTED)


def test_concatenated_wav_files_are_rejected(read_bytes):
    with pytest.raises(DataError, match="second 'RIFF' chunk"):
        read_bytes(2 * build_wav(NOISE, trailer=b"LIST\4\0\0\0INFO"))


@pytest.mark.parametrize(
    ("suffix", "subtype", "is_readable"),
    [
        *[("wav", "ULAW", True), ("w64", "PCM_16", True), ("rf64", "PCM_16", True)],
        *[(suffix, "PCM_16", False) for suffix in ("aiff", "caf", "au")],
    ],
)
def test_stale_header_in_other_formats(tmp_path, suffix, subtype, is_readable):
    path = tmp_path / f"a.{suffix}"
    soundfile.write(path, NOISE, RATE, subtype)
    assert len(read_audio(path)) == RATE
    path.write_bytes(path.read_bytes() + NOISE.tobytes())
    if is_readable:
        assert len(read_audio(path)) == get_duration(path) * RATE >= 2 * RATE
    else:
        with pytest.raises(DataError, match="not closed properly"):
            read_audio(path)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_big_endian_wav(tmp_path, read_bytes, subtype):
    path = tmp_path / "rifx.wav"
    soundfile.write(path, EXPECTED, RATE, subtype, "BIG")
    np.testing.assert_allclose(read_bytes(path.read_bytes()), EXPECTED, atol=4e-5)


@pytest.mark.parametrize("mask", [-1, 0xFFFFFF], ids=["sign-extended", "zero-extended"])
def test_alsa_24_bit_samples_in_32_bits(read_bytes, mask):
    samples = (NOISE.astype(np.int32) * 256 + 1) & mask
    np.testing.assert_allclose(read_bytes(build_wav(samples, bits=24)), EXPECTED, atol=1e-6)


def test_left_justified_24_bit_samples_in_32_bits(tmp_path):
    path = save_bytes(tmp_path / "a.wav", build_wav(NOISE.astype(np.int32) << 16, bits=24))
    np.testing.assert_array_equal(read_audio(path), EXPECTED)


@pytest.mark.parametrize("count", [16_000, 11_192, 5_000])
def test_alac_in_caf_keeps_its_last_packet(tmp_path, count):
    samples = (generate_tone()[:count] * 32768).astype(np.int16)
    soundfile.write(tmp_path / "a.caf", samples, RATE, "ALAC_16")
    np.testing.assert_array_equal(read_audio(tmp_path / "a.caf"), samples / 32768)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("divisor", [1, 2000], ids=["loud", "faint"])
def test_16_bit_values_in_a_wider_type_are_scaled(tmp_path, dtype, divisor):
    integers = np.r_[
        np.zeros(37 * RATE, np.int16), NOISE[:3000] // divisor, np.zeros(RATE, np.int16)
    ]
    path = save_bytes(tmp_path / "a.wav", build_wav(integers.astype(dtype)))
    np.testing.assert_array_equal(read_audio(path), integers / 32768)
    np.testing.assert_array_equal(convert_array(integers.astype(dtype), RATE), integers / 32768)


def test_floats_above_full_scale_are_kept_or_rejected(tmp_path, read_bytes):
    loud = (10 * generate_tone()).astype(np.float32)
    np.testing.assert_array_equal(read_bytes(build_wav(loud)), loud)
    for samples in (np.r_[EXPECTED, 5000], EXPECTED * 2**31):
        with pytest.raises(DataError, match="far beyond full scale"):
            read_bytes(build_wav(samples))


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.7), (0, 1, -1), (1, 1, -1, -1)])
def test_channels_in_opposite_phase_do_not_cancel(gains):
    actual = convert_array(np.outer(EXPECTED, gains), RATE)
    np.testing.assert_allclose(actual, EXPECTED * np.abs(gains).mean(), atol=1e-6)


@given(st.lists(st.integers(0, RATE), max_size=6))
def test_downmix_is_independent_of_block_size(boundaries):
    stereo = np.c_[EXPECTED, np.where(np.arange(RATE) < 7000, 1, -1) * EXPECTED]
    blocks = [(block, RATE) for block in np.split(stereo, sorted(boundaries))]
    actual = np.concatenate(list(convert_blocks(blocks, None, "blocks")))
    np.testing.assert_array_equal(actual, convert_array(stereo, RATE))
    np.testing.assert_array_equal(actual[9600:], EXPECTED[9600:])


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *[(suffix, "aac") for suffix in ("ts", "m2ts", "mkv", "mp4", "mov", "aac", "flv")],
        *[("mp2", "mp2"), ("wma", "wmav2"), ("w64", "pcm_s16le"), ("au", "pcm_mulaw")],
    ],
)
def test_audio_is_recognised_under_any_suffix(tmp_path, suffix, codec):
    path = encode_file(tmp_path / f"a.{suffix}", codec)
    assert is_audio(path)
    assert is_audio(path.rename(tmp_path / "camera.dat"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("app.ts", b"export const answer = 42;\n"),
        ("labels.txt", "start\tend\n".encode("utf-16")),
        ("photo.heic", b"\0\0\0\x18ftypheic" + bytes(100)),
        ("fixed-width.txt", 9 * (b"G" + 186 * b" " + b"\n")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_not_audio(tmp_path, name, content):
    assert not is_audio(save_bytes(tmp_path / name, content))


@pytest.mark.parametrize("subtype", ["PCM_S8", "PCM_16", "PCM_24"])
def test_native_flac_decoder_matches_libflac(tmp_path, subtype):
    path = tmp_path / "a.flac"
    soundfile.write(path, generate_noise(10_000, 3) / 32768.5, 22_050, subtype)
    samples, rate = _native.decode_flac(content := path.read_bytes())
    np.testing.assert_array_equal(samples, soundfile.read(path, dtype="float32")[0])
    assert rate == 22_050
    for irregular in (content[:-9], 2 * content, content[:5000] + b"???" + content[5003:]):
        with pytest.raises(ValueError):
            _native.decode_flac(irregular)
