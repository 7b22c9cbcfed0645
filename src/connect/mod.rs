//! Finds the kubeconfig and keeps a client that matches it.

mod certificate;
mod files;
mod kubeconfig;
mod link;
mod locate;
mod plugin;
mod proxy;
mod resolver;
mod settings;
mod tls;
mod url;

pub use link::Link;
pub use plugin::end_plugin;
pub use url::Url;

use crate::policy::Source;
use crate::snapshot::Fault;
use crate::{blocking, text};
use certificate::Certificate;
use settings::Settings;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

/// One request, from the look-up to the last byte. Short, so that a stuck one leaves time for the next.
pub const REQUEST_LIMIT: Duration = Duration::from_secs(5);

pub struct Connector {
    source: Source,
    link: Option<Rc<Link>>,
    should_reread: bool,
    /// It doubles each time it is hit, since a plugin may be slow rather than stuck.
    plugin_limit: Duration,
}

impl Connector {
    pub fn new(source: Source) -> Self {
        Self { source, link: None, should_reread: true, plugin_limit: REQUEST_LIMIT }
    }

    /// Has the files read again before the next request. A link that works is never given up for a half-written file.
    pub fn reread(&mut self) {
        self.should_reread = true;
    }

    /// The server refused the credential, so a plugin is asked for a new one.
    pub fn forget_plugins_credential(&mut self) {
        self.link.take_if(|link| link.settings.plugin.is_some());
    }

    /// `waiting_for` is kept up to date, for the report at a deadline that cuts this short.
    pub async fn link(&mut self, waiting_for: &mut String) -> Result<Rc<Link>, Fault> {
        self.link.take_if(|link| link.expires.is_some_and(|expires| expires <= SystemTime::now()));
        if let (Some(link), false) = (&self.link, self.should_reread) {
            return Ok(link.clone());
        }
        *waiting_for = match &self.source.kubeconfig {
            Some(path) => format!("kubeconfig {} and the files that it names", text::path(path)),
            None => "the kubeconfig and the files that it names".into(),
        };
        let source = self.source.clone();
        let settings = blocking::run(&format!("reading {waiting_for}"), move || {
            Settings::resolve(&locate::locate(&source)?, &source)
        })
        .await??;
        let link = match self.link.take() {
            Some(link) if link.settings == settings => link,
            _ => Rc::new(self.open(settings, waiting_for).await?),
        };
        self.should_reread = false;
        Ok(self.link.insert(link).clone())
    }

    async fn open(&mut self, settings: Settings, waiting_for: &mut String) -> Result<Link, Fault> {
        let (credential, expires) = match &settings.plugin {
            None => (settings.credential.clone(), None),
            Some(plugin) => {
                *waiting_for = plugin.label();
                let limit = self.plugin_limit;
                tokio::time::timeout(limit, plugin.run()).await.map_err(|_| {
                    self.plugin_limit *= 2;
                    plugin.fault(&format!("did not end within {}", text::span(limit)))
                })??
            }
        };
        Link::new(settings, &credential, expires)
    }
}

/// The users that the kubelet's own client certificates on this machine name. This reads files, so it can hang.
pub fn kubelet_users() -> Vec<String> {
    let user = |located: locate::Located| {
        Certificate::parse(certificate::all_in(&settings::current_certificate(&located)?).first()?)?.common_name
    };
    locate::kubelets().filter_map(user).collect()
}
