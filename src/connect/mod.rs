//! Finds the kubeconfig and keeps a client that matches it.

mod certificate;
mod credential;
mod files;
mod guard;
mod kubeconfig;
mod link;
mod locate;
mod plugin;
mod proxy;
mod settings;
mod source;
mod tls;
mod url;

pub use guard::BadReply;
#[cfg(test)]
pub use guard::Transport;
pub use link::Link;
pub use plugin::end_plugin;
pub use source::Source;
pub use tls::completes_handshake;
use url::{Login, Url};

use crate::fault::Fault;
use crate::{blocking, text};
use certificate::Certificate;
use credential::Credential;
use settings::Settings;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

/// One request, from the look-up to the last byte. Short, so that a stuck one leaves time for the next.
pub const REQUEST_LIMIT: Duration = Duration::from_secs(5);

/// What the work under way is held up by, for the report at a deadline that cuts it short.
pub type WaitingFor = Rc<RefCell<String>>;

pub struct Connector {
    source: Source,
    /// It takes the place of the kubeconfig's credential.
    token: Option<Credential>,
    link: RefCell<Option<Rc<Link>>>,
    should_reread: Cell<bool>,
    /// It doubles each time it is hit, since a plugin may be slow rather than stuck.
    plugin_limit: Cell<Duration>,
}

impl Connector {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            token: None,
            link: RefCell::default(),
            should_reread: true.into(),
            plugin_limit: REQUEST_LIMIT.into(),
        }
    }

    pub fn with_token(&self, token: String) -> Self {
        Self {
            token: Some(Credential {
                identity: None,
                authorization: Some(("Bearer", token)),
            }),
            ..Self::new(self.source.clone())
        }
    }

    /// Has the files read again before the next request. A link that works is never given up for a half-written file.
    pub fn reread(&self) {
        self.should_reread.set(true);
    }

    /// The server refused the credential, so a plugin is asked for a new one.
    pub fn forget_plugins_credential(&self) {
        self.link.borrow_mut().take_if(|link| link.settings.plugin.is_some());
    }

    pub async fn link(&self, waiting_for: &WaitingFor) -> Result<Rc<Link>, Fault> {
        #[cfg(test)]
        if let Some(transport) = crate::simulation::transport() {
            return self.link_over(transport);
        }
        let known = self
            .link
            .borrow()
            .clone()
            .filter(|link| link.expires.is_none_or(|end| end > SystemTime::now()));
        if let (Some(link), false) = (&known, self.should_reread.get()) {
            return Ok(link.clone());
        }
        let files = match &self.source.kubeconfig {
            Some(path) => format!("kubeconfig {} and the files that it names", text::path(path)),
            None => "the kubeconfig and the files that it names".into(),
        };
        let (source, task) = (self.source.clone(), format!("reading {files}"));
        waiting_for.replace(files);
        let settings = blocking::run(&task, move || Settings::resolve(&locate::locate(&source)?, &source)).await??;
        let link = match known {
            Some(link) if link.settings.in_use() == settings.in_use() => link,
            _ => Rc::new(self.open(settings, waiting_for).await?),
        };
        self.should_reread.set(false);
        self.link.replace(Some(link.clone()));
        Ok(link)
    }

    #[cfg(test)]
    fn link_over(&self, transport: impl Transport) -> Result<Rc<Link>, Fault> {
        if let Some(link) = self.link.borrow().clone() {
            return Ok(link);
        }
        let source = Source {
            server: Some("http://localhost".into()),
            ..Source::default()
        };
        let settings = Settings::resolve(&locate::Located::default(), &source)?;
        let credential = self.token.clone().unwrap_or_default();
        let link = Rc::new(Link::over(|| transport.clone(), settings, &credential)?);
        self.link.replace(Some(link.clone()));
        Ok(link)
    }

    async fn open(&self, settings: Settings, waiting_for: &WaitingFor) -> Result<Link, Fault> {
        let (credential, expires) = match &settings.plugin {
            _ if let Some(token) = &self.token => (token.clone(), None),
            None => (settings.credential.clone(), None),
            Some(plugin) => {
                waiting_for.replace(plugin.label());
                let limit = self.plugin_limit.get();
                tokio::time::timeout(limit, plugin.run()).await.map_err(|_| {
                    self.plugin_limit.set(limit * 2);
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
