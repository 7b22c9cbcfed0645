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

impl<T> From<Result<T, Fault>> for OptionalRead<T> {
    fn from(result: Result<T, Fault>) -> Self {
        match result {
            Ok(it) => Self::Seen(it),
            Err(fault) if fault.is_lasting_denial() => Self::Denied(fault),
            Err(fault) => Self::Failed(fault),
        }
    }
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
        let left_out = "left out: this credential may not read it";
        match self {
            Self::Denied(_) => out.add(Finding::new(check, subject, State::Note, left_out)),
            Self::Failed(fault) => out.add(Finding::unseen(check, subject, fault)),
            Self::Unasked | Self::Seen(_) => {}
        }
        self.seen()
    }
}
