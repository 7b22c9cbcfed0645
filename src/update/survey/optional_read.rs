//! A part of a reading that the credential may lack the permission for.

use crate::engine::{Assessment, Check, Finding, State};
use crate::fault::Fault;

#[derive(Clone, Debug, Default)]
pub enum OptionalRead<T> {
    #[default]
    Unasked,
    Seen(T),
    /// The credential may not read it.
    Denied(Fault),
    Failed(Fault),
}

impl<T> OptionalRead<T> {
    pub fn seen(&self) -> Option<&T> {
        if let Self::Seen(it) = self { Some(it) } else { None }
    }

    pub fn map<'a, U>(&'a self, convert: impl FnOnce(&'a T) -> U) -> OptionalRead<U> {
        match self {
            Self::Unasked => OptionalRead::Unasked,
            Self::Seen(it) => OptionalRead::Seen(convert(it)),
            Self::Denied(fault) => OptionalRead::Denied(fault.clone()),
            Self::Failed(fault) => OptionalRead::Failed(fault.clone()),
        }
    }

    /// What was seen. Otherwise it adds a finding that says why nothing was, which for a denial is only a note.
    pub fn value_or_report(&self, check: Check, subject: &str, out: &mut Assessment) -> Option<&T> {
        match self {
            Self::Denied(_) => out.add(Finding::new(
                check,
                subject,
                State::Note,
                "left out: this credential may not read it",
            )),
            Self::Failed(fault) => out.add(Finding::unseen(check, subject, fault)),
            Self::Unasked | Self::Seen(_) => {}
        }
        self.seen()
    }
}

/// A starting API server answers 403 for a moment, so one denial is no reason to do without evidence.
///
/// It is believed when it comes twice running.
#[derive(Default)]
pub struct Denials {
    before: Vec<&'static str>,
    now: Vec<&'static str>,
}

impl Denials {
    pub fn next_reading(&mut self) {
        self.before = std::mem::take(&mut self.now);
    }

    pub fn classify<T>(&mut self, what: &'static str, result: Option<Result<T, Fault>>) -> OptionalRead<T> {
        match result {
            None => OptionalRead::Unasked,
            Some(Ok(it)) => OptionalRead::Seen(it),
            Some(Err(fault)) if fault.is_denial() => {
                self.now.push(what);
                if self.before.contains(&what) {
                    OptionalRead::Denied(fault)
                } else {
                    OptionalRead::Failed(fault)
                }
            }
            Some(Err(fault)) => OptionalRead::Failed(fault),
        }
    }
}
