//! What the operator's actions do to the simulated world.

use std::time::Duration;

use super::cloud::{MOST_LIST_LAG, Pod, Source, Submission, error};
use super::judge::Kept;
use super::spec::{Pipeline, REGIONS};
use super::world::World;
use crate::api::{JobAddress, Record};
use crate::lifecycle::{Action, Launcher, Outcome, Phase};
use crate::render::Launch;

/// A fresh launch of the object's spec as it is now.
pub fn submission(world: &World, object: usize, address: &JobAddress) -> Submission {
    let spec = world.objects[object].spec;
    Submission {
        name: address.name.clone(),
        region: u8::from(address.region == REGIONS[1]),
        source: Some(Source {
            object,
            spec,
            network: spec.network_under(world.policy),
            serial: 0,
        }),
        ..Submission::default()
    }
}

pub fn take_effect(world: &mut World, index: usize, action: &Action, record: &Record, serial: usize) -> Kept<Outcome> {
    let cloud = &mut world.cloud;
    let done = match action {
        Action::Start(launch) => return start(world, index, launch, record, serial),
        Action::Scale {
            address, id, bounds, ..
        } => cloud.find(address, id).and_then(|job| cloud.scale(job, bounds)),
        Action::Stop { address, id, mode } => cloud.find(address, id).and_then(|job| cloud.stop(job, *mode)),
        Action::RemoveLauncher(name) => {
            for pod in cloud
                .pods
                .iter_mut()
                .filter(|pod| pod.object == index && pod.launcher.name == *name)
            {
                pod.launcher.intent = None;
                pod.submission
                    .take_if(|launch| launch.source.is_some_and(|source| source.spec.is_direct()));
                if pod.submission.is_none() && matches!(pod.launcher.phase, Phase::Waiting(_)) {
                    pod.launcher.phase = Phase::Failed("removed".to_owned());
                }
                let latest = world.judge.accounts[index].latest.as_mut();
                latest
                    .into_iter()
                    .filter(|latest| pod.run == Some(latest.job))
                    .for_each(|it| it.was_asked_to_stop = true);
            }
            Ok(())
        }
        Action::Release => Ok(()),
    };
    Ok(done.map(|()| None))
}

fn start(world: &mut World, index: usize, launch: &Launch, record: &Record, serial: usize) -> Kept<Outcome> {
    let spec = world.objects[index].spec;
    let mut submission = Submission {
        purpose: launch.purpose,
        labels: launch.labels.clone(),
        ..submission(world, index, &launch.address)
    };
    submission.source.iter_mut().for_each(|source| source.serial = serial);
    if spec.pipeline != Pipeline::Template {
        let intent = record.intent.clone();
        let name = format!("launcher-{}", intent.as_ref().unwrap().attempt.number);
        if world
            .cloud
            .pods
            .iter()
            .any(|pod| pod.object == index && pod.launcher.name == name)
        {
            return Err(format!("duplicate: a second {name}"));
        } else if world
            .cloud
            .live_pods()
            .any(|pod| pod.object == index && pod.submission.is_some())
        {
            return Err("duplicate: a launcher beside one that can still submit".to_owned());
        }
        let launcher = Launcher {
            name,
            intent,
            phase: Phase::Waiting("pending".to_owned()),
        };
        world.cloud.pods.push(Pod {
            launcher,
            object: index,
            submission: Some(submission),
            run: None,
        });
        return Ok(Ok(None));
    }
    if world.rng.f32() < world.trouble / 2.0 {
        // Someone else launches under this name a moment before.
        world
            .cloud
            .submit(
                Submission {
                    source: None,
                    labels: Default::default(),
                    ..submission.clone()
                },
                Duration::ZERO,
            )
            .ok();
    }
    if let Some(job) = world.cloud.job_in_the_way(&submission).filter(|_| world.rng.bool()) {
        return Ok(Ok(Some(world.cloud.jobs[job].id.clone())));
    }
    let is_slow = world.is_unlucky();
    if is_slow && world.rng.bool() {
        world.in_flight.push(submission);
        return Ok(Err(error(504, "timed out")));
    }
    let job = world
        .cloud
        .submit(submission, if is_slow { MOST_LIST_LAG } else { Duration::ZERO });
    world.cloud.has_seen_failure |= job.is_err();
    Ok(job.map(|job| Some(world.cloud.jobs[job].id.clone())))
}
