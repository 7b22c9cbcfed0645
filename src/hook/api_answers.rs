//! Tells an API server that is down from one that denies us.

use crate::engine::options::NodeOptions;
use crate::engine::{Assessment, Blocked, Check, Command, Context, Finding, Setup, Stage, State};
use crate::fault::Fault;

pub struct ApiAnswers<'a>(pub &'a NodeOptions);

impl Command for ApiAnswers<'_> {
    fn setup(&self) -> Setup {
        Setup::new("wait", "gets no answer", &self.0.live)
            .about(&self.0.this)
            .with_kubelets_credential()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        cx.until(AnyAnswer).await?;
        Ok("gets an answer from its API server".into())
    }
}

struct AnyAnswer;

impl Stage for AnyAnswer {
    type Snapshot = ();
    type Plan = ();

    async fn read(&mut self, cx: &Context) -> Result<(), Fault> {
        let own_node = async { cx.cluster.node(&cx.name().await?.name).await };
        match own_node.await {
            Err(fault) if fault.is_silence() => Err(fault),
            _ => Ok(()),
        }
    }

    fn judge(&self, (): &(), out: &mut Assessment) {
        out.add(Finding::new(Check::Api, "API server", State::Pass, "answers"))
    }
}
