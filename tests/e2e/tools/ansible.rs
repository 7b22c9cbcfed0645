//! What is in templates/ansible, under a real ansible-playbook, with this machine as every host.

mod arguments;
mod play;
mod role;
