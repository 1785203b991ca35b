//! The lifecycle, driven through a model of Dataflow and of the cluster.

mod golden;
mod readers;
mod recovery;
mod rollout_recovery;
mod scenarios;
mod simulation;

use std::time::Duration;

use serde_json::Value;

use super::{Inputs, Timing};
use crate::rules::{Checks, Policies, Policy, Subject, Surroundings, assess};

const TIMING: Timing = Timing {
    poll: Duration::from_secs(10),
    grace: Duration::from_secs(120),
};

fn inputs_under(spec: Value, policies: &[Policy]) -> Inputs {
    let subject = Subject::read("orders", spec, Checks::Shape);
    let surroundings = Surroundings {
        policies: Policies::new(policies.iter(), false),
        ..Surroundings::default()
    };
    let inputs = Inputs::new(&subject, &assess(&subject, &surroundings), None, TIMING);
    Inputs {
        owner: super::owner_label("test", "shop", "orders"),
        ..inputs
    }
}

fn inputs(spec: Value) -> Inputs {
    inputs_under(spec, &[])
}
