//! From a path or a stream to plain UTF-8 bytes.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, Result};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";
/// Four times what `xz -9` needs. A stream that declares a larger dictionary is refused.
const XZ_MEMORY_KIB: u32 = 256 << 10;

/// A named input: a file, standard input or any reader. gzip and xz streams are unpacked.
pub struct Source<'a> {
    pub(super) name: String,
    pub(super) text: Box<dyn Read + 'a>,
}

impl<'a> Source<'a> {
    /// Opens a file, or standard input if `path` is `-`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path == Path::new("-") {
            return Self::new("standard input", io::stdin());
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(io_error(&name))?;
        Self::new(name, file)
    }

    /// Wraps `reader`. Messages call it `name`, whose extension also hints at the format.
    pub fn new(name: impl Into<String>, mut reader: impl Read + 'a) -> Result<Self> {
        let name = name.into();
        let mut magic = Vec::new();
        reader.by_ref().take(XZ_MAGIC.len() as u64).read_to_end(&mut magic).map_err(io_error(&name))?;
        let (gzip, xz) = (magic.starts_with(GZIP_MAGIC), magic == XZ_MAGIC);
        let whole = Cursor::new(magic).chain(reader);
        let bytes: Box<dyn Read + 'a> = if gzip {
            Box::new(flate2::read::MultiGzDecoder::new(whole))
        } else if xz {
            Box::new(lzma_rust2::XzReader::new_mem_limit(io::BufReader::new(whole), true, XZ_MEMORY_KIB))
        } else {
            Box::new(whole)
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self { name, text: Box::new(text) })
    }

    /// The extension in lower case, not counting that of the compression.
    pub(super) fn extension(&self) -> String {
        let name = self.name.to_lowercase();
        let plain = name.strip_suffix(".gz").or(name.strip_suffix(".xz")).unwrap_or(&name);
        plain.rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
    }
}

pub(super) fn io_error(file: &str) -> impl Fn(io::Error) -> Error {
    move |source| Error::Io { file: file.to_owned(), source }
}

/// A piece of the input, fit to be shown in a message.
pub(super) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let dots = if text.len() > SHOWN { "..." } else { "" };
    format!("{:?}{dots}", String::from_utf8_lossy(&text[..text.len().min(SHOWN)]))
}
