//! Source text as people save it. Bytes that are not UTF-8, such as Latin-1 in a string, pass through unchanged.

use accscope_trace::SourceFile;

/// Stands for byte 0 in the last private-use plane, which no source uses.
const RAW_BYTES: u32 = 0x10_FE00;

pub(crate) fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(RAW_BYTES + u32::from(byte))));
    }
    text
}

pub(crate) fn encode(text: &str) -> Vec<u8> {
    if text.is_ascii() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character).checked_sub(RAW_BYTES).and_then(|raw| u8::try_from(raw).ok()) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

/// A file for people to read.
pub(crate) fn read(path: &str) -> Option<SourceFile> {
    std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file)?;
    let text = encoding_rs::UTF_8.decode(&std::fs::read(path).ok()?).0.replace("\r\n", "\n");
    Some(SourceFile { path: path.into(), text })
}

#[test]
fn any_bytes_come_back() {
    let bytes = b"caf\xE9 \xC3\xA9 \xFF\x80";
    assert_eq!(encode(&decode(bytes)), bytes);
}
