//! One schedule, its runs, and an operator that crashes, reads stale versions and goes away for weeks.

use std::time::Duration;

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::judge::Judge;
use crate::api::*;
use crate::lifecycle::ReadOnly;
use crate::rules::{Checks, ScheduleSubject, Surroundings, assess};
use crate::schedule::object::Phase;
use crate::schedule::{Action, Decision, Inputs, JournalIds, Memory, Past, RunObject, decide, is_news, recover};

const PATTERNS: &[&str] = &[
    "0 2 * * *",
    "30 1,13 * * *",
    "30 2,3 * * *",
    "0 */6 * * *",
    "15 0 * * 1-5",
    "0 * * * 0",
    "30 23 * * *",
    "0 3 1 * *",
];
const ZONES: &[&str] = &[
    "UTC",
    "Europe/Amsterdam",
    "America/New_York",
    "Australia/Lord_Howe",
    "America/Nuuk",
    "America/Santiago",
];

pub const IDS: JournalIds = JournalIds {
    journal: "j",
    dataflow: "google",
    earlier: &[],
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    ActOnStaleRead,
    ForgetStart,
    IgnoreEdits,
    ForgetUnmadeRuns,
    IgnoreJournal,
}

/// The schedule as the API server stores it.
#[derive(Clone)]
pub struct Stored {
    pub spec: Value,
    pub status: ScheduleStatus,
    pub is_paused: bool,
    pub backfill: Option<BackfillRequest>,
    pub trigger: Option<Timestamp>,
    generation: i64,
    has_started: bool,
}

pub struct World {
    pub now: Timestamp,
    pub stored: Stored,
    pub runs: Vec<RunObject>,
    pub journal: Vec<Memory>,
    pub uid: String,
    pub judge: Judge,
    pub sabotage: Option<Sabotage>,
    rng: fastrand::Rng,
    pub created: Timestamp,
    /// An earlier version, for a stale read or a restore.
    earlier: Option<Stored>,
    requests: Vec<BackfillRequest>,
    is_watched: bool,
    wake: Option<Timestamp>,
}

impl World {
    pub fn with(start: &str, more: Value) -> Self {
        let job = json!({"project": "acme-prod", "region": "europe-west1", "pipeline": {"flexTemplate": {"path": "gs://acme/t.json"}}});
        let mut spec = json!({"schedule": "0 2 * * *", "jobTemplate": {"spec": job}});
        spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let stored = Stored {
            spec,
            status: ScheduleStatus::default(),
            is_paused: false,
            backfill: None,
            trigger: None,
            generation: 1,
            has_started: false,
        };
        let now = start.parse().unwrap();
        Self {
            now,
            stored,
            runs: Vec::new(),
            journal: Vec::new(),
            uid: "first".to_owned(),
            judge: Judge::default(),
            sabotage: None,
            rng: fastrand::Rng::with_seed(0),
            created: now,
            earlier: None,
            requests: Vec::new(),
            is_watched: false,
            wake: None,
        }
    }

    pub fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let spec = json!({
            "schedule": rng.choice(PATTERNS),
            "timeZone": rng.choice(ZONES),
            "concurrencyPolicy": rng.choice(["Queue", "Allow", "Forbid", "Replace"]),
            "startingDeadline": rng.choice(["10m", "24h", "3d"]),
            "historyLimit": {"succeeded": rng.u8(..3), "failed": rng.u8(..3)},
        });
        let start = format!("2026-{:02}-01T12:00:00Z", rng.u8(1..=12));
        Self {
            rng,
            ..Self::with(&start, spec)
        }
    }

    fn subject(&self) -> ScheduleSubject {
        ScheduleSubject::read("nightly", self.stored.spec.clone(), Checks::Shape)
    }

    pub fn pass_time(&mut self, until: Timestamp) {
        let subject = self.subject();
        for time in subject
            .timetable
            .iter()
            .filter(|_| !subject.spec.suspend)
            .flat_map(|timetable| timetable.after(self.now).take_while(|time| *time <= until))
        {
            self.judge.open.insert(time);
            self.judge.scheduled.insert(time);
        }
        self.now = until;
    }

    pub fn edit(&mut self, field: &str, value: Value) {
        let changes_times = ["schedule", "timeZone", "suspend"].contains(&field);
        if self.stored.spec[field] != value && (value != false || self.stored.spec[field] == true) {
            self.stored.spec[field] = value;
            self.stored.generation += 1;
            self.judge.scheduled.retain(|_| !changes_times);
        }
    }

    /// And whether it needs an entry in the journal.
    fn decide(&self, stored: &Stored, entries: usize) -> (Decision, bool) {
        let subject = ScheduleSubject::read("nightly", stored.spec.clone(), Checks::Shape);
        // Judging the template is the slow part, and its result is always the same.
        let run = crate::rules::Subject {
            name: String::new(),
            json: json!({}),
            spec: None,
            flaws: Vec::new(),
        };
        let mut inputs = Inputs {
            uid: self.uid.clone(),
            namespace: "shop".to_owned(),
            generation: stored.generation,
            created: self.created,
            read_only: stored.is_paused.then_some(ReadOnly::Paused),
            has_started: stored.has_started && self.sabotage != Some(Sabotage::ForgetStart),
            is_watched: self.is_watched,
            backfill: stored.backfill.as_ref().map(|request| json!(request).to_string()),
            trigger: stored.trigger.map(|time| time.to_string()),
            ..Inputs::new(&subject, &subject.judge(assess(&run, &Surroundings::default())))
        };
        let newest = self.journal[..entries].last().map(|memory| (entries as u64, memory));
        let mut status = stored.status.clone();
        if self.sabotage != Some(Sabotage::IgnoreJournal) {
            (status, inputs.past) = recover(&inputs, &status, newest, IDS, self.now);
        }
        match (self.sabotage, &mut status.record) {
            (Some(Sabotage::IgnoreEdits), Some(record)) => record.timing = inputs.timing(),
            (Some(Sabotage::ForgetUnmadeRuns), Some(record)) => record.active.retain(|run| run.was_seen),
            _ => {}
        }
        let decision = decide(&inputs, &status, &self.runs, self.now);
        let is_news = inputs.past != Past::AsStored || is_news(&status, &decision.status);
        (decision, is_news)
    }

    /// One reconcile, which dies after that many writes. Returns whether it changed anything.
    fn reconcile(&mut self, writes: usize) -> Result<bool, String> {
        let (mut decision, needs_entry) = self.decide(&self.stored, self.journal.len());
        let has_news = decision.status != self.stored.status || !decision.actions.is_empty();
        if writes > 0 && needs_entry {
            self.judge.note_status(&self.stored.status, &decision.status);
            let memory = Memory::of(&decision.status, IDS);
            decision.status.record.as_mut().unwrap().source = memory.source(self.journal.len() as u64 + 1);
            self.journal.push(memory);
        }
        if writes > 1 {
            self.stored.status = decision.status;
        }
        self.stored.has_started |= writes > 2;
        for action in decision.actions.iter().take(writes.saturating_sub(3)) {
            self.act(action)?;
        }
        (self.is_watched, self.wake) = (writes == usize::MAX, decision.wake);
        Ok(has_news)
    }

    fn add_run(&mut self, run: &ActiveRun, phase: Phase) {
        self.runs.push(RunObject {
            name: run.name.clone(),
            time: run.time,
            origin: run.origin,
            created: self.now,
            version: String::new(),
            is_deleting: false,
            phase,
            message: String::new(),
        });
    }

    fn act(&mut self, action: &Action) -> Result<(), String> {
        match action {
            Action::Create(run) if self.runs.iter().any(|object| object.name == run.name) => {}
            Action::Create(run) if self.stored.is_paused => return Err(format!("{} is made under a pause", run.name)),
            // It takes up its job, so it is no second run.
            Action::Create(run) if run.is_to_make_again => self.add_run(run, Phase::Unconfirmed),
            Action::Create(run) => {
                let request = self
                    .requests
                    .iter()
                    .chain(&self.stored.backfill)
                    .find(|request| run.origin == RunOrigin::Backfill(request.requested_at));
                self.judge
                    .allow(run, &self.subject().spec, request, &self.runs, self.now)?;
                self.add_run(run, Phase::Pending);
            }
            Action::Delete { name, .. } => {
                let may_stop = self.stored.spec["concurrencyPolicy"] == "Replace";
                for object in self.runs.iter_mut().filter(|object| object.name == *name) {
                    if object.phase == Phase::Running && !(may_stop && object.origin == RunOrigin::Schedule) {
                        return Err(format!("{name} is stopped, and nobody asked for that"));
                    }
                    object.is_deleting = true;
                }
                self.runs
                    .retain(|object| !object.is_deleting || object.phase == Phase::Running);
            }
        }
        Ok(())
    }

    /// Reconciles until nothing changes.
    pub fn catch_up(&mut self) -> Result<(), String> {
        for _ in 0..20 {
            if !self.reconcile(usize::MAX)? {
                return Ok(());
            }
        }
        Err("the status never settles".to_owned())
    }

    pub fn set_phase(&mut self, index: usize, phase: Phase) {
        let object = &mut self.runs[index];
        object.phase = phase;
        if phase == Phase::Succeeded && object.origin != RunOrigin::Trigger {
            self.judge.succeeded.insert(object.time);
        }
    }

    fn move_runs_on(&mut self) {
        self.runs.retain(|object| !object.is_deleting);
        for index in 0..self.runs.len() {
            let next = match (self.runs[index].phase, self.rng.u8(..20)) {
                (Phase::Pending, 0) => Phase::HeldBack,
                (Phase::Pending, 1) => Phase::WaitingForQuota,
                (Phase::Pending | Phase::Unconfirmed, _) | (Phase::WaitingForQuota, 0..8) => Phase::Running,
                (Phase::Running, 0) => Phase::Stuck,
                (Phase::Running, 1..4) | (Phase::Stuck, 0..3) => Phase::Failed,
                (Phase::Running, 4..16) => Phase::Succeeded,
                _ => continue,
            };
            self.set_phase(index, next);
        }
    }

    /// What a person does. The operator cannot know of a version that it never saw, so edits of the times come singly.
    fn meddle(&mut self) {
        let is_seen = self.stored.status.observed_generation == self.stored.generation;
        let (pattern, zone, coin) = (self.rng.choice(PATTERNS), self.rng.choice(ZONES), self.rng.u8(..4) == 0);
        match self.rng.u8(..9) {
            0 if is_seen => self.edit("schedule", json!(pattern)),
            1 if is_seen => self.edit("timeZone", json!(zone)),
            2 | 3 if is_seen => self.edit("suspend", json!(coin)),
            4 | 5 => self.stored.is_paused = coin,
            6 => self.stored.trigger = Some(self.now),
            7 => {
                let from = self.subject().zone().to_datetime(self.now).date() - self.rng.i32(..).rem_euclid(30).days();
                let request = BackfillRequest {
                    requested_at: self.now,
                    from,
                    to: from + 4.days(),
                    parallelism: self.rng.usize(1..=3),
                    rerun: coin,
                };
                self.requests.extend(self.stored.backfill.replace(request));
            }
            _ => self.requests.extend(self.stored.backfill.take()),
        }
    }

    pub fn step(&mut self) -> Result<(), String> {
        match self.rng.u8(..100) {
            0..6 => self.meddle(),
            6 if self.stored.has_started => {
                self.stored.status = ScheduleStatus::default();
                if self.rng.bool() {
                    (self.journal, self.earlier) = (Vec::new(), None);
                }
            }
            99 => {
                if let Some(snapshot) = self.earlier.clone() {
                    self.requests.extend(self.stored.backfill.take());
                    self.stored.status = snapshot.status;
                    (self.stored.trigger, self.stored.backfill) = (snapshot.trigger, snapshot.backfill);
                }
            }
            7..10 => {
                // Its write fails on the version or the number, and so it takes no action.
                let stale = self.earlier.replace(self.stored.clone()).map(|earlier| {
                    let entry = earlier.status.record.as_ref().map_or(0, |record| record.source.entry);
                    self.decide(&earlier, entry as usize).0
                });
                for action in stale
                    .iter()
                    .flat_map(|decision| &decision.actions)
                    .filter(|_| self.sabotage == Some(Sabotage::ActOnStaleRead))
                    .cloned()
                    .collect::<Vec<_>>()
                {
                    self.act(&action)?;
                }
            }
            10..15 => {
                let away = Duration::from_mins(self.rng.choice([1, 90, 60 * 30, 60 * 24 * 9, 60 * 24 * 40]).unwrap());
                self.is_watched = false;
                self.pass_time(self.now + away);
                return Ok(());
            }
            15..55 => self.move_runs_on(),
            _ => {
                let pause = Duration::from_secs(self.rng.u64(1..200_000));
                self.pass_time(
                    self.wake
                        .unwrap_or(Timestamp::MAX)
                        .max(self.now + Duration::from_secs(1))
                        .min(self.now + pause),
                );
            }
        }
        match self.rng.usize(..30) {
            writes @ 0..5 => self.reconcile(writes).map(drop),
            _ => self.catch_up(),
        }
    }

    pub fn settle(&mut self) -> Result<(), String> {
        self.stored.is_paused = false;
        let end = self.now;
        self.judge
            .count("days", (end.duration_since(self.created).as_hours() / 24) as usize);
        for _ in 0..500 {
            self.catch_up()?;
            let is_backfilling = self
                .stored
                .status
                .backfill
                .as_ref()
                .is_some_and(|backfill| backfill.state == BackfillState::Running);
            if self.judge.open.range(..=end).next().is_none() && !is_backfilling {
                return Ok(());
            }
            self.move_runs_on();
            self.pass_time(self.now + Duration::from_mins(20));
        }
        Err(format!(
            "{:?} was lost in silence, or a backfill never ends: {:?}",
            self.judge.open.first(),
            self.stored.status
        ))
    }
}
