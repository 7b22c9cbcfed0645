//! Turns files, as editors and shells save them, into text.

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
pub fn text(bytes: Vec<u8>) -> Result<String, &'static str> {
    let mut text = match bytes[..] {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|_| "it is not UTF-8 or UTF-16 text")?,
    };
    // Files that were joined with `cat` have a mark each.
    if text.contains('\u{feff}') {
        text.retain(|character| character != '\u{feff}');
    }
    if text.contains('\0') {
        return Err("it holds NUL bytes, so it is not UTF-8 or UTF-16 text");
    }
    Ok(text)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, &'static str> {
    let (pairs, []) = bytes.as_chunks() else {
        return Err("it is UTF-16 that was cut short");
    };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().map_err(|_| "it is damaged UTF-16")
}

/// Where a YAML error lies. Its own message quotes the text, so it is never shown.
pub fn place(error: &serde_saphyr::Error) -> String {
    error.location().map_or("an unknown place".into(), |at| format!("line {}, column {}", at.line(), at.column()))
}

/// A few nested YAML aliases can stand for billions of values.
pub fn alias_limits() -> serde_saphyr::options::AliasLimits {
    serde_saphyr::alias_limits! { max_total_replayed_events: 100_000 }
}
