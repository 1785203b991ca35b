//! A history in words, for whoever has to find out why it failed.

use super::tally::outline;
use super::world::World;

pub fn event(world: &World, name: &str) -> String {
    let object = &world.objects[0];
    let spec = format!("{:?}", object.own_spec());
    // Fields at their default say nothing.
    let is_default = |field: &&str| {
        [": 0", ": false", ": Unset", "adoption: Never"]
            .iter()
            .any(|end| field.ends_with(end))
    };
    let fields: Vec<&str> = spec
        .trim_end_matches(" }")
        .split(", ")
        .skip(2)
        .filter(|field| !is_default(field))
        .collect();
    let record = if name.contains("restored") {
        outline(&object.record)
    } else {
        String::new()
    };
    format!(
        "* {name} {record}: {} {:?} {:?}",
        fields.join(", "),
        object.read_only,
        world.policy
    )
}

pub fn tell(world: &World) -> String {
    let jobs = world.cloud.jobs.iter().map(|job| {
        let source = job.launch.source.map(|source| (source.object, source.spec.code));
        format!(
            "{} {}/{} {:?} by {source:?}: {} from {} to {}, graph {}, replaces {:?}, by hand {}, bounds {:?} {:.30}\n",
            job.id,
            job.launch.region,
            job.launch.name,
            job.launch.purpose,
            job.state,
            job.created.as_second(),
            job.since.as_second(),
            job.has_graph,
            job.replaces,
            job.is_stopped_by_hand,
            job.bounds.max_num_workers,
            job.failure,
        )
    });
    let (spec, account) = (world.objects[0].spec, &world.judge.accounts[0]);
    let log = world.log.as_deref().unwrap_or_default().join("\n");
    let latest = account
        .latest
        .as_ref()
        .map(|it| (it.job, it.ending, it.is_lost, it.was_asked_to_stop));
    format!(
        "{log}\n{}{:?}, streaming: {}; latest: {latest:?}",
        jobs.collect::<String>(),
        spec.pipeline,
        spec.is_streaming
    )
}
