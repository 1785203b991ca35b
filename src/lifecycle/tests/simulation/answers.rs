//! The simulated world's answers to the lifecycle's questions.

use super::cloud::error;
use super::effects::submission;
use super::world::World;
use crate::lifecycle::{Answer, Query};
use crate::wire::CallError;

pub fn look_up(world: &mut World, index: usize, query: &Query) -> Result<Answer, CallError> {
    if matches!(query, Query::Readings(..)) {
        // These come from the shared poll, which has its own outages.
    } else if world.is_down {
        return Err(error(503, "down"));
    } else if world.rng.f32() < world.trouble / 3.0 {
        let code = world.rng.choice([403, 404, 429, 503]).unwrap();
        super::history::note_refused_query(world, index, query, code);
        world.cloud.has_seen_failure |= code == 404 && matches!(query, Query::TryLaunch(_));
        return Err(error(code, "trouble"));
    }
    let cloud = &world.cloud;
    let other = world.objects.get(1 - index).filter(|other| !other.is_gone());
    Ok(match query {
        Query::Polled(_, id) => Answer::Polled(world.polled.get(id).cloned()),
        Query::Job(address, id) => Answer::Job(cloud.get(address, id)?.into()),
        Query::JobsNamed(address) if world.denied_name == Some(&address.name) => return Err(error(403, "no")),
        Query::JobsNamed(address) => Answer::JobsNamed(cloud.jobs_named(address)),
        Query::Failure { address, id, .. } => Answer::Failure(cloud.jobs[cloud.find(address, id)?].failure.to_owned()),
        Query::JobNamesOf { region, owner } => Answer::JobNames(cloud.names_of_jobs_owned_by(region, owner)),
        Query::TryLaunch(address) => Answer::TryLaunch(cloud.validate(&submission(world, index, address))?),
        Query::Launchers => {
            let own = cloud.pods.iter().filter(|pod| pod.object == index);
            Answer::Launchers(own.map(|pod| pod.launcher.clone()).collect())
        }
        Query::OtherOwner(id) => Answer::OtherOwner(
            other
                .filter(|other| other.has_recorded(id))
                .map(|other| other.handover().own_name),
        ),
        Query::Peer(name) => Answer::Peer(
            other
                .map(|other| Box::new(other.as_peer()))
                .filter(|peer| peer.handover.own_name == *name),
        ),
        Query::Heirs => {
            let heir = other.filter(|other| other.from == Some(world.objects[index].name));
            Answer::Heirs(Vec::from_iter(heir.map(|heir| heir.handover().own_name)))
        }
        Query::Details(..) => Answer::Details(Box::default()),
        Query::Usage(..) => Answer::Usage(Some(Default::default())),
        Query::Parameters => Answer::Parameters(if world.is_unlucky() {
            Err("no Secret".into())
        } else {
            Ok(None)
        }),
        Query::LatestError { .. } => Answer::LatestError(None),
        Query::Readings(address, id) => Answer::Readings(Some(cloud.readings(&cloud.jobs[cloud.find(address, id)?])?)),
        Query::TakeTurn { .. } => {
            Answer::AheadInQueue(Vec::from_iter(world.is_turn_taken.then(|| "neighbour".to_owned())))
        }
        Query::MayCall(..) => Answer::MayCall(true),
    })
}
