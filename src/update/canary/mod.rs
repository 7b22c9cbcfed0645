//! The canary: a pod that is started anew, to show that the node still can.

pub mod check;
pub mod delete;
pub mod replacement;
