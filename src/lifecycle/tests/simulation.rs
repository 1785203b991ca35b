//! Seeded random histories of edits and faults. `HISTORIES` says how many, and `SEED` replays one.

use fastrand::Rng;

use super::cloud::Submission;
use super::world::*;
use crate::api::{JobState, Purpose, Reason, Record, StopMode};
use crate::lifecycle::{Hold, Phase};

const EVENTS: u32 = 40;
/// Enough for an intent to expire, a restart to be due and a recreate to finish, one after another.
const TICKS_TO_SETTLE: u32 = 150;

struct History {
    world: World,
    was_stopped_by_hand: bool,
}

fn random_edit(object: &mut Object, rng: &mut Rng) {
    let spec = &mut object.spec;
    match rng.u8(..14) {
        0..4 => spec.code = rng.u8(..3),
        4..6 => spec.workers = rng.u8(..2),
        6 => spec.network = rng.u8(..2),
        7 => spec.name = rng.u8(..2),
        8 => spec.strategy = rng.u8(..3),
        9 => spec.checks_graph ^= true,
        10 => spec.is_invalid = rng.u8(..3) == 0,
        11 => {
            object.hold = rng
                .choice([None, None, None, Some(Hold::Paused), Some(Hold::DryRun)])
                .unwrap()
        }
        _ => object.is_stopped = rng.u8(..3) == 0,
    }
}

impl History {
    fn random_event(&mut self) -> Kept {
        let world = &mut self.world;
        let mut rng = world.rng.fork();
        let earlier = rng.choice(&world.past).cloned().unwrap_or_else(|| world.object.clone());
        let running = world
            .cloud
            .jobs
            .iter()
            .position(|job| job.state == JobState::Running && job.spec.is_some());
        let event = match (rng.u8(..40), running) {
            (0..12, _) => {
                world.edit(|object| random_edit(object, &mut rng));
                "edit"
            }
            (12..15, _) => {
                world.edit(|object| object.spec = earlier.spec);
                "revert"
            }
            (15..18, _) => {
                // Nothing can find a job that no list shows yet. A restore takes longer than that lasts.
                (0..6).try_for_each(|_| world.tick())?;
                let uid = world.object.version + 1;
                world.edit(|object| match rng.u8(..3) {
                    0 => object.record = Record::default(),
                    1 => (object.record, object.uid) = (Record::default(), uid),
                    _ => (object.record, object.uid) = (earlier.record, uid),
                });
                "status lost or old"
            }
            (18..20, _) => {
                world.is_down = rng.u8(..3) == 0;
                "outage starts or ends"
            }
            (20, _) if world.in_flight.is_none() && world.cloud.live_pods().next().is_none() => {
                let labels = [("dfo-owner".to_owned(), "another".to_owned())]
                    .into_iter()
                    .filter(|_| rng.bool())
                    .collect();
                world
                    .cloud
                    .submit(
                        Submission {
                            name: format!("name-{}", rng.u8(..2)),
                            spec: None,
                            purpose: Purpose::Launch,
                            labels,
                        },
                        world.now,
                        Default::default(),
                    )?
                    .ok();
                "foreign job"
            }
            (21, Some(index)) => {
                self.was_stopped_by_hand |= world.cloud.stop(index, StopMode::Cancel).is_ok();
                "cancelled by hand"
            }
            (22, _) if rng.u8(..4) == 0 => {
                world.edit(|object| object.is_deleting = true);
                "deleted"
            }
            _ => "",
        };
        if !event.is_empty() {
            world.log.push(format!("{} {event}: {:?}", world.now, world.object));
        }
        world.run_for(rng.u32(..5))
    }

    /// Whether the job is what the spec asks for.
    fn has_converged(&self) -> bool {
        let (cloud, spec) = (&self.world.cloud, self.world.object.spec);
        match (spec.is_streaming, spec.is_direct()) {
            (true, true) => cloud.live_pods().map(|pod| pod.spec.content()).eq([spec.content()]),
            (false, true) => {
                let kept = cloud
                    .pods
                    .last()
                    .filter(|pod| pod.launcher.phase == Phase::Succeeded)
                    .map(|pod| pod.spec.code);
                cloud.live_pods().next().is_none() && [kept, cloud.direct_success].contains(&Some(spec.code))
            }
            (true, false) => cloud
                .ours()
                .filter(|job| job.is_active())
                .map(|job| {
                    let launched = job.spec.unwrap();
                    (
                        launched.content(),
                        job.bounds.max_num_workers.unwrap_or(5 + i64::from(launched.workers)),
                    )
                })
                .eq([(spec.content(), 5 + i64::from(spec.workers))]),
            (false, false) => {
                cloud.ours().all(|job| !job.is_active())
                    && cloud
                        .ours()
                        .any(|job| job.state == JobState::Done && job.spec.unwrap().code == spec.code)
            }
        }
    }

    fn has_nothing_running(&self) -> bool {
        let cloud = &self.world.cloud;
        cloud.ours().all(|job| !job.is_active())
            && cloud
                .live_pods()
                .all(|pod| pod.submission.is_none() && !pod.spec.is_direct())
    }

    /// Lets the object settle, and checks that it is where it should be or says truly why not.
    fn settle(&mut self, may_stall: bool) -> Kept {
        self.world.run_for(TICKS_TO_SETTLE)?;
        let (actions, version) = (self.world.actions.len(), self.world.object.version);
        self.world.reconcile()?;
        let (world, reason) = (&self.world, self.world.verdict.as_ref().map(|verdict| verdict.reason));
        let has_foreign_job = world.cloud.jobs.iter().any(|job| job.spec.is_none() && job.is_active());
        let has_lost_status = world.log.iter().any(|line| line.contains("status lost"));
        let is_right = match reason {
            _ if world.object.is_deleting => world.is_gone() && self.has_nothing_running(),
            _ if (actions, version) != (world.actions.len(), world.object.version) => false,
            _ if world.object.is_stopped => self.has_nothing_running(),
            Some(Reason::Running | Reason::Succeeded) => self.has_converged(),
            Some(Reason::InvalidSpec) => world.object.spec.is_invalid,
            Some(Reason::RecreateRequired) => world.object.spec.strategy == 0 && !self.has_converged(),
            Some(Reason::NameConflict) => has_foreign_job,
            // An old record cannot tell whether a replacement had taken over before it was cancelled.
            Some(Reason::UpdateFailed) if may_stall && self.was_stopped_by_hand && has_lost_status => true,
            Some(Reason::JobFailed | Reason::UpdateFailed | Reason::LaunchRejected) => {
                may_stall && world.cloud.has_seen_failure
            }
            // A stop of the operator's own looks like someone else's once its record is lost.
            Some(Reason::StoppedExternally) => may_stall && (self.was_stopped_by_hand || has_lost_status),
            _ => false,
        };
        if is_right {
            Ok(())
        } else {
            Err(format!("settled wrongly, or left an orphan: {:?}", world.verdict))
        }
    }

    fn run(&mut self) -> Kept {
        (0..EVENTS).try_for_each(|_| self.random_event())?;
        self.world.log.push("faults end".to_owned());
        (self.world.trouble, self.world.is_down) = (0.0, false);
        self.world.edit(|object| object.hold = None);
        self.settle(true)?;

        self.world.log.push("every obstacle goes".to_owned());
        self.world
            .cloud
            .jobs
            .iter_mut()
            .filter(|job| job.spec.is_none())
            .for_each(|job| job.state = JobState::Cancelled);
        self.world.edit(|object| {
            (object.spec, object.is_stopped) = (
                Spec {
                    code: 3,
                    strategy: 1,
                    is_invalid: false,
                    ..object.spec
                },
                false,
            )
        });
        self.settle(false)?;
        self.world.edit(|object| object.is_deleting = true);
        self.settle(false)
    }
}

/// The first broken promise of one history, and the story of it.
fn fault_in(seed: u64, sabotage: Option<Sabotage>) -> Option<String> {
    let mut rng = Rng::with_seed(seed);
    let pipeline = rng.choice([
        Pipeline::Template,
        Pipeline::Template,
        Pipeline::Template,
        Pipeline::Program,
        Pipeline::Program,
        Pipeline::Direct,
    ]);
    let mut world = World::new(rng.u64(..), Spec::new(pipeline.unwrap(), rng.u8(..3) > 0));
    (world.trouble, world.sabotage) = (rng.choice([0.0, 0.05, 0.15, 0.3]).unwrap(), sabotage);
    let mut history = History {
        world,
        was_stopped_by_hand: false,
    };
    let fault = history.run().err()?;
    let World { log, cloud, object, .. } = history.world;
    Some(format!(
        "SEED={seed}: {fault}\n{}\n{:#?}\n{:?}\n{:?}",
        log.join("\n"),
        cloud.jobs.iter().map(|job| format!("{job:?}")).collect::<Vec<_>>(),
        cloud.pods,
        object.record
    ))
}

#[test]
fn random_histories_keep_every_promise() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = number("SEED").map_or(0..number("HISTORIES").unwrap_or(2000), |seed| seed..seed + 1);
    let half = |parity| -> Vec<String> {
        seeds
            .clone()
            .filter(|seed| seed % 2 == parity)
            .filter_map(|seed| fault_in(seed, None))
            .take(20)
            .collect()
    };
    let faults = std::thread::scope(|scope| {
        let odd = scope.spawn(|| half(1));
        [half(0), odd.join().unwrap()].concat()
    });
    let headlines: Vec<&str> = faults.iter().skip(1).filter_map(|fault| fault.lines().next()).collect();
    assert!(faults.is_empty(), "{}\n{}", faults[0], headlines.join("\n"));
    println!("{} histories kept every promise", seeds.count());
}

#[test]
fn taking_a_safeguard_away_is_caught() {
    for (sabotage, harm) in [
        (Sabotage::ForgetIntent, "duplicate"),
        (Sabotage::SkipLook, "duplicate"),
        (Sabotage::IgnoreConflict, "nobody asked"),
    ] {
        let is_caught = (0..2000)
            .filter_map(|seed| fault_in(seed, Some(sabotage)))
            .any(|fault| fault.lines().next().unwrap().contains(harm));
        assert!(is_caught, "{sabotage:?}");
    }
}
