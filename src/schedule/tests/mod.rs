mod judge;
mod restores;
mod scenarios;
mod world;

use judge::Tally;
use world::{Sabotage, World};

fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<Tally, String> {
    let mut world = World::new(seed);
    world.sabotage = sabotage;
    (0..600).try_for_each(|_| world.step())?;
    world.settle()?;
    Ok(world.judge.tally)
}

#[test]
fn random_histories_of_schedules_run_each_time_once_and_account_for_the_rest() {
    let count = std::env::var("HISTORIES").map_or(60, |count| count.parse::<u64>().unwrap() / 200);
    let mut all = Tally::new();
    for seed in 0..count {
        let tally = run(seed, None).unwrap_or_else(|harm| panic!("seed {seed}: {harm}"));
        tally
            .into_iter()
            .for_each(|(what, count)| *all.entry(what).or_default() += count);
    }
    println!("{all:?}");
    for what in [
        "Schedule",
        "Backfill",
        "Trigger",
        "Succeeded",
        "Failed",
        "Skipped",
        "Missed",
        "Unknown",
    ] {
        assert!(all.get(what) > Some(&10), "hardly any {what}: {all:?}");
    }
    assert!(all["days"] > 20 * 365, "{all:?}");
}

#[test]
fn the_judge_notices_a_missing_safeguard() {
    for (sabotage, harm) in [
        (Sabotage::ActOnStaleRead, "twice"),
        (Sabotage::IgnoreJournal, "twice"),
        (Sabotage::ForgetStart, "twice"),
        (Sabotage::IgnoreEdits, "was not scheduled"),
        (Sabotage::ForgetUnmadeRuns, "in silence"),
    ] {
        let mut harms = (0..300).filter_map(|seed| run(seed, Some(sabotage)).err());
        assert!(harms.any(|found| found.contains(harm)), "{sabotage:?} goes unnoticed");
    }
}
