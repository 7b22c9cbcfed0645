//! Finds the cluster in which no voter can ever stop, so that a hook can warn before the first stop is refused.

use crate::engine::options::NodeOptions;
use crate::engine::{Assessment, Blocked, Check, Command, Context, Finding, Setup, Stage, State};
use crate::fault::Fault;
use crate::fleet::peer::Peer;
use crate::fleet::quorum::Quorum;
use crate::health::rules::Rules;
use crate::host;

pub struct TwoVoters<'a>(pub &'a NodeOptions);

impl Command for TwoVoters<'_> {
    fn setup(&self) -> Setup {
        Setup::new("can-stop", "is not one of two voters", &self.0.live)
            .about(&self.0.this)
            .without_waiting()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let has_passed = cx.decide(VoterCount).await?.has_passed();
        has_passed.then(|| "is one of two voters".into()).ok_or(Blocked)
    }
}

struct VoterCount;

impl Stage for VoterCount {
    /// `None` if this node is no voter.
    type Snapshot = Option<usize>;
    type Plan = ();

    async fn read(&mut self, cx: &Context) -> Result<Option<usize>, Fault> {
        let (name, rules, now) = (cx.name().await?.name, Rules::default(), host::now());
        let nodes = cx
            .cluster
            .nodes(None, |node| Peer::of(&node, &rules, None, now))
            .await?;
        let this = nodes.iter().find(|node| node.name == name);
        Ok(this
            .and_then(|this| Quorum::new(None, this, &nodes))
            .map(|quorum| quorum.voters))
    }

    fn judge(&self, voters: &Option<usize>, out: &mut Assessment) {
        let state = if *voters == Some(2) { State::Pass } else { State::Fail };
        let detail = voters.map_or("it is no voter".into(), |count| format!("the cluster has {count}"));
        out.add(Finding::new(Check::Quorum, "voters", state, detail))
    }
}
