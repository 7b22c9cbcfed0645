//! The canary. Old pods keep running on a node that cannot start new ones, so `post-start` has one started anew.

mod check;
mod delete;
mod replacement;

pub use check::CanaryCheck;
pub use delete::delete_old_pods;
pub use replacement::Canaries;
