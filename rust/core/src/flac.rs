//! Strict in-memory FLAC decoding through Symphonia.
//!
//! Symphonia skips corrupt frames silently. This wrapper rejects any file whose bytes are not
//! exactly its metadata followed by the declared number of samples in valid frames.

use std::io::Read;
use std::panic::catch_unwind;

use symphonia_bundle_flac::{FlacDecoder, FlacReader};
use symphonia_core::audio::{Audio, GenericAudioBufferRef};
use symphonia_core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia_core::formats::{FormatOptions, FormatReader};
use symphonia_core::io::{MediaSourceStream, MediaSourceStreamOptions, ReadOnlySource};

/// The limit on samples × channels, which bounds the memory that a header can request.
const MAX_VALUE_COUNT: usize = 1 << 25;
/// The signature and the header of a final, 34-byte STREAMINFO block.
const MINIMAL_HEADER: &[u8] = b"fLaC\x80\0\0\x22";
const STREAM_INFO_BYTES: usize = 34;
/// Symphonia left-aligns samples of every bit depth in an `i32`.
const SAMPLE_SCALE: f32 = -1.0 / i32::MIN as f32;

/// Why a file was rejected.
#[derive(Debug, thiserror::Error)]
pub enum FlacError {
    /// The signature or the metadata blocks are invalid.
    #[error("data has no valid FLAC metadata; expected 'fLaC' and a STREAMINFO block")]
    Metadata,
    /// The declared length is unknown or above the limit.
    #[error("STREAMINFO declares {0} values; expected 1 to {MAX_VALUE_COUNT}")]
    Length(usize),
    /// A frame is corrupt, missing or surplus.
    #[error("the FLAC frames are corrupt or do not match the length in STREAMINFO")]
    Frames,
    /// Symphonia rejected the stream.
    #[error(transparent)]
    Decoder(#[from] symphonia_core::errors::Error),
}

/// Decoded audio.
pub struct DecodedFlac {
    /// Interleaved samples; full scale is ±1.
    pub samples: Vec<f32>,
    /// The number of channels.
    pub channel_count: usize,
    /// The sample rate in hertz.
    pub sample_rate: u32,
}

/// Decodes a whole file.
///
/// # Errors
/// [`FlacError`] for any irregularity.
pub fn decode_flac(data: &[u8]) -> Result<DecodedFlac, FlacError> {
    let (stream_info, frames) = split_metadata(data).ok_or(FlacError::Metadata)?;
    // Corrupt input can trigger an assertion in the decoder.
    catch_unwind(|| decode_frames(stream_info, frames)).unwrap_or(Err(FlacError::Frames))
}

/// Returns the STREAMINFO block and the frames. Tags and pictures are skipped unparsed.
fn split_metadata(data: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut remaining = data.strip_prefix(b"fLaC")?;
    let mut stream_info = None;
    loop {
        let (&[flags, high, middle, low], body) = remaining.split_first_chunk()?;
        let length = u32::from_be_bytes([0, high, middle, low]) as usize;
        let block;
        (block, remaining) = body.split_at_checked(length)?;
        if flags << 1 == 0 && length == STREAM_INFO_BYTES {
            stream_info = Some(block);
        }
        if flags & 0x80 != 0 {
            return Some((stream_info?, remaining));
        }
    }
}

fn decode_frames(stream_info: &[u8], mut frames: &[u8]) -> Result<DecodedFlac, FlacError> {
    let source = ReadOnlySource::new(MINIMAL_HEADER.chain(stream_info).chain(frames));
    let stream = MediaSourceStream::new(Box::new(source), MediaSourceStreamOptions::default());
    let mut reader = FlacReader::try_new(stream, FormatOptions::default())?;
    let track = &reader.tracks()[0];
    let parameters = track.codec_params.as_ref().and_then(|codec| codec.audio());
    let mut decoder = FlacDecoder::try_new(
        parameters.ok_or(FlacError::Metadata)?,
        &AudioDecoderOptions::default(),
    )?;
    let spec = decoder.last_decoded().spec().clone();
    let channel_count = spec.channels().count();
    let value_count = track.num_frames.unwrap_or(0) as usize * channel_count;
    if !(1..=MAX_VALUE_COUNT).contains(&value_count) {
        return Err(FlacError::Length(value_count));
    }

    let mut samples = Vec::with_capacity(value_count);
    while let Some(packet) = reader.next_packet()? {
        frames = frames
            .strip_prefix(&*packet.data)
            .ok_or(FlacError::Frames)?;
        let GenericAudioBufferRef::S32(block) = decoder.decode(&packet)? else {
            return Err(FlacError::Frames);
        };
        let (start, end) = (samples.len(), samples.len() + block.samples_interleaved());
        if end > value_count || packet.pts.get() as usize * channel_count != start {
            return Err(FlacError::Frames);
        }
        let convert = |&sample: &i32| sample as f32 * SAMPLE_SCALE;
        match block.plane(0) {
            // Without interleaving, the conversion vectorises.
            Some(mono) if channel_count == 1 => samples.extend(mono.iter().map(convert)),
            _ => samples.extend(block.iter_interleaved().map(|sample| convert(&sample))),
        }
    }
    if samples.len() != value_count || !frames.is_empty() {
        return Err(FlacError::Frames);
    }
    Ok(DecodedFlac {
        samples,
        channel_count,
        sample_rate: spec.rate(),
    })
}
