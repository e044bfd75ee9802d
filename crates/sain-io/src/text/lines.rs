use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use sain_core::{Error, Result};

use crate::limits::within;
use crate::source::{Stream, unreadable};
use crate::{Limits, Reader};

/// Small enough to stay in the cache while it is parsed.
const CHUNK_BYTES: usize = 64 << 10;

/// A window of whole, decoded lines that moves over a stream.
pub(crate) struct Lines<'a> {
    stream: Stream<'a>,
    undecoded: Vec<u8>,
    text: String,
    start: usize,
    /// The number of the line at `start`.
    line: u64,
    ended: bool,
    /// Open until the first byte that is not ASCII.
    encoding: Option<&'static Encoding>,
    pub(super) limits: Limits,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(stream: Stream<'a>, reader: &Reader) -> Result<Self> {
        let named = |label: &String| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::parameter("the encoding", label, "a name such as utf-8 or windows-1252")
            })
        };
        let declared = reader.format().encoding.as_ref().map(named).transpose()?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(declared.filter(|&declared| declared != UTF_8));
        Ok(Self {
            stream: Box::new(decoder.bom_override(true).utf8_passthru(true).strip_bom(true).build(stream)),
            undecoded: Vec::new(),
            text: String::new(),
            start: 0,
            line: 1,
            ended: false,
            encoding: declared.map(|_| UTF_8),
            limits: reader.limits,
        })
    }

    /// The lines that are decoded and not yet consumed.
    pub(crate) fn window(&self) -> &str {
        &self.text[self.start..]
    }

    /// The number of the window's first line.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    /// Consumes `bytes` that span `lines` lines, and gives them.
    pub(super) fn consume(&mut self, bytes: usize, lines: u64) -> &str {
        self.line += lines;
        self.start += bytes;
        &self.text[self.start - bytes..self.start]
    }

    /// The next line and its number.
    pub(crate) fn next(&mut self) -> Result<Option<(u64, &str)>> {
        if self.window().is_empty() && !self.extend()? {
            return Ok(None);
        }
        let window = self.window().as_bytes();
        let end = memchr::memchr2(b'\n', b'\r', window).unwrap_or(window.len());
        let length = end + break_length(&window[end..]);
        Ok(Some((self.line, &self.consume(length, 1)[..end])))
    }

    /// Adds at least one line to the window, unless the stream has ended.
    pub(crate) fn extend(&mut self) -> Result<bool> {
        self.text.drain(..self.start);
        self.start = 0;
        let whole = loop {
            if self.ended {
                break self.undecoded.len();
            }
            // Doubling keeps a very long row linear.
            let wanted = CHUNK_BYTES.max(self.undecoded.len() + self.text.len());
            self.undecoded.reserve(wanted);
            let read = self.stream.by_ref().take(wanted as u64).read_to_end(&mut self.undecoded);
            self.ended = read.map_err(|error| unreadable(error).in_line(self.line))? < wanted;
            // A carriage return at the very end may be half of a line break.
            let settled = self.undecoded.strip_suffix(b"\r").unwrap_or(&self.undecoded);
            match memchr::memrchr2(b'\n', b'\r', settled) {
                Some(end) if !self.ended => break end + 1,
                Some(_) => {}
                None => self.check_row(settled.len())?,
            }
        };
        self.decode(whole)?;
        Ok(whole > 0)
    }

    pub(super) fn check_row(&self, bytes: usize) -> Result<()> {
        within(bytes, self.limits.row_bytes, "bytes in a row").map_err(|error| error.in_line(self.line))
    }

    fn decode(&mut self, length: usize) -> Result<()> {
        let bytes = &self.undecoded[..length];
        let fault = |at: usize, problem: &str| {
            let line = self.line + count_breaks(self.text.as_bytes()) + count_breaks(&bytes[..at]);
            Error::data(problem, "save the table as CSV in UTF-8, or name its encoding")
                .setting("encoding", "")
                .in_line(line)
        };
        if let Some(at) = memchr::memchr(0, bytes) {
            return Err(fault(at, "the file holds a zero byte, so it is not text"));
        }
        let ascii = Encoding::ascii_valid_up_to(bytes);
        if ascii < length && self.encoding.is_none() {
            let mut detector = chardetng::EncodingDetector::new();
            detector.feed(&bytes[..length.min(ascii + CHUNK_BYTES / 4)], false);
            // A western domain makes Windows-1252 the answer where a few accents leave it open.
            self.encoding = Some(detector.guess(Some(b"fr"), true));
        }
        let encoding = self.encoding.unwrap_or(UTF_8);
        let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(bytes) else {
            let at = if encoding == UTF_8 { Encoding::utf8_valid_up_to(bytes) } else { ascii };
            return Err(fault(at, &format!("the text is not {} throughout", encoding.name())));
        };
        self.text.push_str(&text);
        self.undecoded.drain(..length);
        Ok(())
    }

    pub(crate) fn encoding_note(&self) -> Option<String> {
        let guessed = self.encoding.filter(|&encoding| encoding != UTF_8)?;
        Some(format!("the text is read as {}; name another encoding if letters look wrong", guessed.name()))
    }
}

/// The length of the line break that `bytes` starts with.
pub(super) fn break_length(bytes: &[u8]) -> usize {
    match bytes {
        [b'\r', b'\r', b'\n', ..] => 3,
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

pub(super) fn count_breaks(bytes: &[u8]) -> u64 {
    let ends_line = |&at: &usize| bytes[at] == b'\n' || break_length(&bytes[at..]) == 1;
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(ends_line).count() as u64
}
