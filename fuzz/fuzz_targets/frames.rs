//! Wraps an input in valid frames, so that the loader gets past the checksum.

use xxhash_rust::xxh3::xxh3_64_with_seed;

const MAGIC: &[u8] = b"\x89TSR\r\n\x1a\n";

pub fn framed(version: u32, contents: &[u8], frame_size: usize) -> Vec<u8> {
    let (mut file, mut chain) = (MAGIC.to_vec(), 0);
    file.extend([version, !version].map(u32::to_le_bytes).as_flattened());
    let mut frames = contents.chunks(frame_size).peekable();
    while let Some(frame) = frames.next() {
        let (start, last) = (file.len(), u32::from(frames.peek().is_none()) << 31);
        file.extend((frame.len() as u32 | last).to_le_bytes());
        file.extend(frame);
        chain = xxh3_64_with_seed(&file[start..], chain);
        file.extend(chain.to_le_bytes());
    }
    file
}
