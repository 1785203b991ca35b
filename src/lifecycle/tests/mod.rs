//! The decision function, driven through a model of Dataflow and of the controller around it.

mod cloud;
mod golden;
mod readers;
mod recovery;
mod scenarios;
mod simulation;
mod world;

use std::time::Duration;

use serde_json::Value;

use super::{Desired, Timing};
use crate::rules::{Checks, Policies, Policy, Subject, Surroundings, assess};

const TIMING: Timing = Timing {
    poll: Duration::from_secs(10),
    grace: Duration::from_secs(120),
};

fn desired_under(spec: Value, policies: &[Policy]) -> Desired {
    let subject = Subject::read("orders", spec, Checks::Shape);
    let assessment = assess(
        &subject,
        &Surroundings {
            policies: Policies::new(policies.iter(), false),
            ..Surroundings::default()
        },
    );
    Desired {
        owner: super::owner_label("test", "shop", "orders"),
        ..Desired::new(&subject, &assessment, None, TIMING)
    }
}

fn desired(spec: Value) -> Desired {
    desired_under(spec, &[])
}
