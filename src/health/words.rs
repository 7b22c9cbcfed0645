//! Reads the names of conditions and taints, since vendors add them faster than a table can grow.

const NEGATIONS: [&str; 5] = ["not", "non", "un", "no", "never"];

/// What a taint's key says is missing.
const STARTED: [&str; 5] = ["ready", "initialized", "initialised", "registered", "available"];

/// How the words begin that make `True` an alarm. They decide only which advice is given, never a verdict.
const ALARMS: &str = "abnormal alarm alert bad block broken corrupt crash dead degrad denied disconnect down drift \
    error evict exceed exhaust expir fail fault freez frequent frozen full hang high hung insufficient invalid issue \
    kill lack leak loss lost low miss offline oom oops out overheat overload panic pending preempt pressure problem \
    readonly reboot redeploy required restart saturat schedul shutdown slow stale stall stop stuck terminat throttl \
    timeout unable unavail unexpected unhealth uninitial unknown unreach unready unregister unrespons unstable warn";

/// In lower case, split at punctuation and where camel case begins a word: `GPUNotReady` is gpu, not, ready.
fn words(name: &str) -> Vec<String> {
    let characters: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let follows_capital = index > 0 && characters[index - 1].is_uppercase();
        let leads_small = characters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if character.is_uppercase() && (!follows_capital || leads_small) {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() {
            character.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether the word after these is negated, as in "not ready" and "not yet ready".
fn negate(before: &[String]) -> bool {
    let mut nearest_first = before
        .iter()
        .rev()
        .skip_while(|word| ["yet", "fully"].contains(&word.as_str()));
    nearest_first
        .next()
        .is_some_and(|word| NEGATIONS.contains(&word.as_str()))
}

/// The words of a condition's type, without its vendor's domain.
fn own_words(kind: &str) -> Vec<String> {
    words(kind.rsplit('/').next().unwrap_or_default())
}

/// Whether a condition's last word is `Ready` or `Healthy`, and is not negated.
pub fn is_good_when_true(kind: &str) -> bool {
    // Most types end otherwise, and a large cluster has tens of thousands.
    kind.ends_with(['y', 'Y'])
        && own_words(kind)
            .split_last()
            .is_some_and(|(last, before)| matches!(last.as_str(), "ready" | "healthy") && !negate(before))
}

pub fn is_an_alarm(kind: &str) -> bool {
    let words = own_words(kind);
    let is_alarming = |word: &str| ALARMS.split_whitespace().any(|stem| word.starts_with(stem));
    words
        .iter()
        .any(|word| NEGATIONS.contains(&word.as_str()) || word.contains("notready") || is_alarming(word))
        || words.windows(2).any(|pair| pair.concat() == "readonly")
}

/// Whether a taint's key says not ready, uninitialized, unregistered or unavailable.
pub fn says_not_started(key: &str) -> bool {
    let words = words(key);
    words.iter().enumerate().any(|(index, word)| {
        STARTED
            .iter()
            .filter_map(|state| word.strip_suffix(state))
            .any(|before| match before {
                "" => negate(&words[..index]),
                // Run together, as in "agentnotready". A "run" is no negation.
                _ => before.ends_with("not") || before == "non" || (before.ends_with("un") && !before.ends_with("run")),
            })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_splits(is_so: fn(&str) -> bool, yes: &str, no: &str) {
        yes.split_whitespace().for_each(|name| assert!(is_so(name), "{name}"));
        no.split_whitespace().for_each(|name| assert!(!is_so(name), "{name}"));
    }

    #[test]
    fn the_last_word_decides_unless_it_is_negated() {
        assert_splits(
            is_good_when_true,
            "GPUReady CNIHealthy a.io/gpu-ready GPU_READY GPU0Ready not.io/Ready KnotReady TunReady NotifierReady",
            "FalcoNotReady CNINotReady not_ready Unready KubeletUnhealthy UnHealthy NotYetReady Already ReadyToDie \
             nonHealthy NOTREADY ready.io/Fault",
        );
    }

    #[test]
    fn alarms_are_known_by_their_words() {
        assert_splits(
            is_an_alarm,
            "KubeletUnhealthy KernelDeadlock DiskPressure ReadonlyFilesystem FilesystemIsReadOnly NTPProblem a/XNotReady",
            "Custom SufficientIP ConfigOk fail.io/Synced",
        );
    }

    #[test]
    fn a_taint_is_read_in_any_usual_spelling() {
        assert_splits(
            says_not_started,
            "a/not-ready a/NotReady a/not_ready a/notready a/agentnotready a/unready not-ready.a.io/cni a/not-yet-ready \
             a/uninitialised a/not-initialized a/Unregistered a/network-unavailable a/UNAVAILABLE a/un-ready",
            "a/ready a/run-ready a/runready a/available nvidia.com/gpu dedicated knot-ready a/already",
        );
    }
}
