//! Makes text from users and the cluster safe to print.

use std::path::Path;
use std::time::{Duration, SystemTime};

/// Room for our longest sentence and a quoted message.
const LINE_LIMIT: usize = 1000;

/// Room for a kubelet's whole "network plugin not ready" message.
const QUOTE_LIMIT: usize = 260;

/// One printable line. Cleaning a clean line changes nothing.
pub fn clean(text: &str) -> String {
    printable(text, LINE_LIMIT)
}

/// Somebody else's words, short enough to leave room for ours.
pub fn quote(text: &str) -> String {
    printable(text.trim(), QUOTE_LIMIT)
}

fn printable(text: &str, limit: usize) -> String {
    if text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut line = String::new();
    let mut length = 0;
    for character in text.chars() {
        if length >= limit {
            line.push_str("...");
            break;
        }
        if moves_the_cursor(character) {
            length += character.escape_default().len();
            line.extend(character.escape_default());
        } else {
            length += 1;
            line.push(character);
        }
    }
    line
}

/// Control characters, line separators, and marks that reorder or hide text.
fn moves_the_cursor(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// People paste a file's content where its path belongs: YAML, JSON, PEM, or PEM in base64.
pub fn looks_like_content(text: &str) -> bool {
    text.len() > 255 || ["\n", "{", "-----", "LS0tLS1"].iter().any(|sign| text.contains(sign))
}

/// A path for messages, unless it could be a secret.
pub fn path(path: &Path) -> String {
    let path = path.to_string_lossy();
    if looks_like_content(&path) {
        "(not shown: it looks like content, not a path)".into()
    } else {
        path.into_owned()
    }
}

/// A word for a command that the operator may paste into a shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", quote(word).replace('\'', r"'\''"))
    }
}

/// ` (reason: message)`, or as much of it as there is.
pub fn explanation(reason: &str, message: &str) -> String {
    match (quote(reason), quote(message)) {
        (reason, message) if reason.is_empty() && message.is_empty() => String::new(),
        (reason, message) if reason.is_empty() || message.is_empty() => format!(" ({reason}{message})"),
        (reason, message) => format!(" ({reason}: {message})"),
    }
}

/// A duration in at most two units: `4m10s`.
pub fn span(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let two_units = |unit: u64, name: &str, part: u64, part_name: &str| match seconds % unit / part {
        0 => format!("{}{name}", seconds / unit),
        parts => format!("{}{name}{parts}{part_name}", seconds / unit),
    };
    match seconds {
        0..10 if duration.subsec_millis() >= 100 => format!("{seconds}.{}s", duration.subsec_millis() / 100),
        0..60 => format!("{seconds}s"),
        60..3600 => two_units(60, "m", 1, "s"),
        3600..86400 => two_units(3600, "h", 60, "m"),
        _ => two_units(86400, "d", 3600, "h"),
    }
}

/// In RFC 3339, to the second.
pub fn time(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time.max(SystemTime::UNIX_EPOCH)).to_string()
}

/// "3 pods".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many were left out.
pub fn some_of<S: AsRef<str>>(items: &[S], separator: &str) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<&str> = items.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(separator),
        more => format!("{} and {more} more", shown.join(separator)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn spans_use_two_units() {
        for (millis, want) in [
            (40, "0s"),
            (1500, "1.5s"),
            (15_900, "15s"),
            (300_000, "5m"),
            (250_000, "4m10s"),
            (90_000_000, "1d1h"),
        ] {
            assert_eq!(span(Duration::from_millis(millis)), want);
        }
    }

    #[test]
    fn a_shell_word_cannot_run_anything() {
        assert_eq!(shell_word("falco.org/Ready"), "falco.org/Ready");
        assert_eq!(shell_word("a'; $(b)"), r"'a'\''; $(b)'");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn quoted_text_is_one_short_line(characters in prop::collection::vec(any::<char>(), 0..600)) {
            let line = quote(&characters.iter().collect::<String>());
            prop_assert!(!line.chars().any(char::is_control));
            prop_assert!(line.chars().count() < QUOTE_LIMIT + 16);
            prop_assert_eq!(clean(&line), line);
        }
    }
}
