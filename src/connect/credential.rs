//! What proves who we are.

#[derive(Clone, Default, PartialEq)]
pub struct Credential {
    /// A certificate chain and its key, as PEM.
    pub identity: Option<(String, String)>,
    /// An Authorization header's scheme and secret.
    pub authorization: Option<(&'static str, String)>,
}
