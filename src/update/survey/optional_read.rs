//! A part of a reading that the credential may lack the permission for.

use crate::engine::{Assessment, Check};
use crate::fault::Fault;

#[derive(Clone, Debug, Default)]
pub enum OptionalRead<T> {
    #[default]
    Unasked,
    Seen(T),
    Failed(Fault),
}

impl<T> From<Option<Result<T, Fault>>> for OptionalRead<T> {
    fn from(read: Option<Result<T, Fault>>) -> Self {
        read.map_or(Self::Unasked, |result| result.map_or_else(Self::Failed, Self::Seen))
    }
}

impl<'a, T> OptionalRead<&'a [T]> {
    pub fn of_list(list: &'a Option<Result<Vec<T>, Fault>>) -> Self {
        list.as_ref().map(|list| list.as_deref().map_err(Fault::clone)).into()
    }
}

impl<T> OptionalRead<T> {
    pub fn seen(&self) -> Option<&T> {
        if let Self::Seen(it) = self { Some(it) } else { None }
    }

    /// What was seen. Otherwise it adds a finding that says why nothing was, which for a denial is only a note.
    pub fn value_or_report(&self, check: Check, subject: &str, out: &mut Assessment) -> Option<&T> {
        let left_out = "left out: this credential may not read it";
        match self {
            Self::Failed(fault) if fault.is_lasting_denial() => out.add(check.note(subject, left_out)),
            Self::Failed(fault) => out.add(check.unseen(subject, fault)),
            Self::Unasked | Self::Seen(_) => {}
        }
        self.seen()
    }
}
