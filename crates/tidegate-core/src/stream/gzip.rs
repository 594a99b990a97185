//! Compresses and decompresses the messages of a socket on which the venue sends gzipped text.

use std::io::Read;

use flate2::Compression;
use flate2::bufread::{GzDecoder, GzEncoder};

use super::session::Session;

impl<T> Session<T> {
    /// The text in a binary message. `None` unless the socket is gzipped and the text has at most `longest` bytes.
    pub fn gunzip(&self, message: &[u8], longest: usize) -> Option<String> {
        // Gzip ends with the length of its contents, so a long message is passed over without any work.
        let stated = u32::from_le_bytes(*message.last_chunk().filter(|_| self.socket.gzip)?) as usize;
        let mut decoder = (stated <= longest).then(|| GzDecoder::new(message).take(stated as u64 + 1))?;
        let mut text = String::new();
        (decoder.read_to_string(&mut text).ok()? == stated).then_some(text)
    }

    /// A text as the venue would send it. `None` unless the socket is gzipped.
    pub fn gzip(&self, text: &str) -> Option<Vec<u8>> {
        let mut encoder = self.socket.gzip.then(|| GzEncoder::new(text.as_bytes(), Compression::fast()))?;
        let mut message = Vec::new();
        encoder.read_to_end(&mut message).ok().map(|_| message)
    }
}
