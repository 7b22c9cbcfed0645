//! Why something could not be read or written.

/// It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: Kind,
    pub cause: String,
    pub next_step: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// No request left this machine.
    Local,
    /// A request went out and no clear answer came back, so a write may have taken effect.
    Unanswered,
    /// The API server itself says that this very object does not exist.
    Absent,
    /// The API server's 404 for anything else.
    NotServed,
    /// The API server's 403, and the user that it names. Only one that has lasted is sure to be about our rights.
    Denied { user: Option<String>, is_lasting: bool },
    /// An admission webhook or policy forbids a write, with any status code. No role mends that.
    Webhook { name: String, message: String },
    /// The object has changed since it was read.
    Conflict,
    /// The names of the API server's failing checks.
    Unready(Vec<String>),
    /// A disruption budget forbids an eviction, in these words.
    Budget(String),
    /// Nothing can be evicted from a namespace that is being deleted.
    NamespaceTerminating,
    /// The server asks for fewer requests.
    Busy,
    /// Any other refusal, by the API server or by something in front of it.
    Refused,
}

impl Fault {
    pub fn new(cause: impl Into<String>) -> Self {
        Self::of(Kind::Local, cause)
    }

    pub fn of(kind: Kind, cause: impl Into<String>) -> Self {
        Self {
            kind,
            cause: cause.into(),
            next_step: None,
        }
    }

    pub fn next_step(self, step: impl Into<String>) -> Self {
        Self {
            next_step: Some(step.into()),
            ..self
        }
    }

    /// Whether a later try may get another answer.
    pub fn is_passing(&self) -> bool {
        matches!(self.kind, Kind::Local | Kind::Unanswered | Kind::Busy | Kind::Conflict)
    }

    /// Whether the API server has said nothing at all, not even no.
    pub fn is_silence(&self) -> bool {
        matches!(self.kind, Kind::Local | Kind::Unanswered)
    }

    pub fn is_denial(&self) -> bool {
        matches!(self.kind, Kind::Denied { .. })
    }

    pub fn is_lasting_denial(&self) -> bool {
        matches!(self.kind, Kind::Denied { is_lasting: true, .. })
    }
}

/// Present (`Ok(Some)`), known to be absent (`Ok(None)`), or not seen.
pub type Seen<T> = Result<Option<T>, Fault>;

pub fn or_absent<T>(result: Result<T, Fault>) -> Seen<T> {
    result.map(Some).or_else(|fault| {
        if fault.kind == Kind::Absent {
            Ok(None)
        } else {
            Err(fault)
        }
    })
}
