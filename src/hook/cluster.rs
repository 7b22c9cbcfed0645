//! The questions that only the cluster can answer.

use crate::engine::options::NodeOptions;
use crate::engine::{Assessment, Blocked, Check, Command, Context, Finding, Setup, stage};
use crate::fleet::options::ClusterOptions;
use crate::fleet::park_advice::park_advice;
use crate::fleet::peer::Peer;
use crate::fleet::quorum::Quorum;
use crate::fleet::relapses::Relapses;
use crate::health::rules::Rules;
use crate::host;

/// Tells an API server that is down from one that denies us.
pub struct ApiAnswers<'a>(pub &'a NodeOptions);

impl Command for ApiAnswers<'_> {
    fn setup(&self) -> Setup {
        Setup::new("wait", "gets no answer", &self.0.live)
            .about(&self.0.this)
            .with_kubelets_credential()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let own_node = async || cx.cluster.node(&cx.name().await?.name).await;
        let any_answer = async || match own_node().await {
            Err(fault) if fault.is_silence() => Err(fault),
            _ => Ok(()),
        };
        cx.until(stage("Node", any_answer, |(), _| ())).await?;
        Ok("gets an answer from its API server".into())
    }
}

/// Lets the end of a deploy judge the nodes that it has passed, and no others.
pub struct NoRelapse<'a>(pub &'a ClusterOptions);

impl Command for NoRelapse<'_> {
    fn setup(&self) -> Setup {
        Setup::new("cluster", "is not healthy", &self.0.live)
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let read = async || {
            let mut relapses = Relapses::new(&self.0.rules, host::now());
            cx.cluster.nodes(None, |node| relapses.see(&node, false)).await?;
            Ok(Vec::from_iter(relapses.finish(&cx.cluster).await?))
        };
        let judge = |relapses: &Vec<(String, Finding)>, out: &mut Assessment| {
            for (node, relapse) in relapses {
                out.add(relapse.clone().next_step(park_advice(node, true, false)));
            }
        };
        cx.until(stage("Nodes", read, judge)).await?;
        Ok("has no node that has gone bad since it passed".into())
    }
}

/// Finds the cluster in which no voter can ever stop, so that a hook can warn before the first stop is refused.
pub struct TwoVoters<'a>(pub &'a NodeOptions);

impl Command for TwoVoters<'_> {
    fn setup(&self) -> Setup {
        Setup::new("can-stop", "is not one of two voters", &self.0.live)
            .about(&self.0.this)
            .without_waiting()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let count_voters = async || {
            let (name, rules, now) = (cx.name().await?.name, Rules::default(), host::now());
            let nodes = cx.cluster.nodes(None, |it| Peer::of(&it, &rules, None, now)).await?;
            let this = nodes.iter().find(|node| node.name == name);
            Ok(this.and_then(|this| Some(Quorum::new(None, this, &nodes)?.voters)))
        };
        let judge = |voters: &Option<usize>, out: &mut Assessment| match voters {
            Some(2) => {}
            Some(count) => out.add(Check::Quorum.fail("voters", format!("the cluster has {count}"))),
            None => out.add(Check::Quorum.fail("voters", "it is no voter")),
        };
        let has_passed = cx.decide(stage("Node", count_voters, judge)).await?.has_passed();
        has_passed.then(|| "is one of two voters".into()).ok_or(Blocked)
    }
}
