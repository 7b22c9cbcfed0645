//! What is in templates/ansible, under a real ansible-playbook, with this machine as every host.

mod play;
mod role;
