//! One reconcile: reads the object into the lifecycle's inputs, and does the I/O that the lifecycle asks for.

use jiff::Timestamp;
use kube::Resource;
use serde_json::json;

use super::cluster::Error;
use super::facts::FactFetcher;
use super::object::{Key, Object};
use super::plans::Plans;
use super::standing::Standing;
use super::status_writer::{StatusWriter, report_unreadable};
use super::teams::Team;
use super::{Context, launchers, peers, revisions};
use crate::api::*;
use crate::lifecycle::{
    self, Action, Answer, Decision, Environment, Inputs, Outcome, Query, ReadOnly, Report, Timing, Write,
};
use crate::render::{self, Launch, Owner};
use crate::rules::{Assessment, Checks, Policies, Subject, Surroundings, assess};
use crate::text::cut;
use crate::wire::{CallError, ErrorKind};

/// More than the operator ever writes into the annotation. Each costs a list.
const MOST_ADDRESSES: usize = 5;
/// More than any time takes. Status repeats a request.
const REQUEST_BYTES: usize = 64;

pub async fn reconcile(context: &Context, object: &mut Object, plans: &mut Plans) -> Result<(), Error> {
    if object.is_deleting() && !object.has_finalizer() {
        *plans = Plans::default();
        return Ok(());
    }
    let (config, key) = (&context.config, object.key());
    // An heir is applied just before the deletion, and only a watch that has shown the one has shown the other.
    if object.is_deleting() && !context.scheduler.has_watched_deletion(&key) {
        return Err(Error::Stale("the watch"));
    }
    let subject = Subject::read(&key.name, object.spec(), Checks::Shape);
    let team = context.teams.of(&key.namespace)?;
    let policies = team.policies(config.require_policy);
    let surroundings = Surroundings {
        policies,
        programs_disabled: !config.enable_programs,
        templates: &[],
    };
    let assessment = assess(&subject, &surroundings);
    let stored = object.status();
    let record = stored.as_ref().map(|status| status.record.clone()).unwrap_or_default();
    let inputs_of = |subject, assessment| inputs(context, object, &record, subject, assessment, &surroundings.policies);
    let mut inputs = inputs_of(&subject, &assessment)?;

    // After a rollback, the last good spec is judged and run in the place of the object's own.
    let revision = lifecycle::last_good_to_run(&inputs, &record);
    let kept = match revision {
        Some(name) => revisions::load(&context.cluster, &key, name).await?,
        None => None,
    };
    let good = kept.map(|kept| {
        Subject::read(
            &key.name,
            lifecycle::with_kept_part(&subject.json, &kept),
            Checks::Shape,
        )
    });
    let good = good.as_ref().map(|good| (good, assess(good, &surroundings)));
    if revision.is_some() {
        let of_good = good
            .as_ref()
            .map(|(subject, assessment)| inputs_of(subject, assessment))
            .transpose()?;
        inputs = lifecycle::with_last_good(inputs, of_good, &record);
    }
    let inputs = lifecycle::with_remembered_defaults(inputs, &record);
    let (subject_to_run, assessment_to_run) = match &good {
        Some((subject, assessment)) if inputs.runs_last_good() => (*subject, assessment),
        _ => (&subject, &assessment),
    };

    let generation = object.meta().generation.unwrap_or(0);
    let report = Report {
        generation,
        assessment: &assessment,
        endpoint: &config.dataflow_endpoint,
    };

    let stored = match stored {
        Ok(stored) => stored,
        Err(_) if inputs.is_orphaning() => JobStatus::default(),
        Err(unreadable) => {
            *plans = Plans {
                standing: Some(Standing::new(
                    &key,
                    Reason::StatusUnreadable,
                    &Record::default(),
                    object.schedule(),
                )),
                job_ids: object.job_id().map(Into::into).into_iter().collect(),
                ..Plans::default()
            };
            return report_unreadable(context, object, unreadable).await;
        }
    };
    let mut live = Live {
        context,
        key: &key,
        team: &team,
        inputs: &inputs,
        facts: FactFetcher::new(
            context,
            &key,
            subject_to_run,
            assessment_to_run.valid_settings(),
            &inputs,
            &surroundings.policies,
            plans.permit.take(),
        ),
        writer: StatusWriter {
            context,
            object,
            report,
            inputs: &inputs,
            stored,
        },
    };
    *plans = match lifecycle::reconcile(&mut live, &inputs, &record).await? {
        Some(decision) => live.facts.into_plans(&decision, live.writer.object.schedule()),
        None => Plans::default(),
    };
    Ok(())
}

/// The spec's own inputs, and what the object's metadata and the operator's flags add.
fn inputs(
    context: &Context,
    object: &Object,
    record: &Record,
    subject: &Subject,
    assessment: &Assessment,
    policies: &Policies,
) -> Result<Inputs, Error> {
    let identity = policies.identity();
    let (config, key) = (&context.config, object.key());
    let timing = Timing {
        poll: config.poll_interval,
        grace: config.launch_grace,
    };
    let of_spec = Inputs::new(subject, assessment, identity.clone(), timing);
    let written: Vec<String> = object
        .annotation(PLACES_ANNOTATION)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let addresses = written
        .iter()
        .take(MOST_ADDRESSES)
        .filter_map(|text| JobAddress::parse(text, identity.clone()));
    // Users can write the annotation, so it opens only what a spec may name, or what status records already.
    let (addresses, refused): (Vec<_>, Vec<_>) =
        addresses.partition(|address| policies.allow(address) || record.has_address(address));
    if !refused.is_empty() && policies.unavailable.is_some() && object.is_deleting() {
        return Err(Error::Stale("the policies"));
    }
    let read_only = config.read_only(ReadOnly::of(&of_spec.behaviour, object.annotation(PAUSED_ANNOTATION)));
    let request = |name| {
        object
            .annotation(name)
            .map(|text| cut(text, REQUEST_BYTES).into_owned())
    };

    Ok(Inputs {
        owner: peers::label_of(context, &key),
        handover: peers::handover_of(context, object),
        uid: object.uid().to_owned(),
        is_deleting: object.is_deleting(),
        created: object.created(),
        rerun: request(RERUN_ANNOTATION),
        answered: request(ANSWERED_ANNOTATION),
        launch_by: object
            .annotation(LAUNCH_BY_ANNOTATION)
            .and_then(|text| text.parse().ok()),
        read_only,
        last_addresses: addresses,
        ..of_spec
    })
}

/// The real cluster and the real Dataflow.
struct Live<'a> {
    context: &'a Context,
    key: &'a Key,
    team: &'a Team,
    inputs: &'a Inputs,
    facts: FactFetcher<'a>,
    writer: StatusWriter<'a>,
}

impl Environment for Live<'_> {
    type Error = Error;

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn answer(&mut self, query: &Query, record: &Record) -> Result<Answer, CallError> {
        self.facts.answer(query, record).await
    }

    async fn confirm_policies(&mut self) -> Result<(), Error> {
        self.context
            .teams
            .confirm(self.context, &self.key.namespace, self.team)
            .await
    }

    async fn add_finalizer(&mut self, addresses: &[JobAddress]) -> Result<(), Error> {
        let object = &mut *self.writer.object;
        let written: Vec<String> = addresses.iter().map(JobAddress::to_string).collect();
        let annotation = (!written.is_empty()).then(|| json!(written).to_string());
        if object.has_finalizer() && object.annotation(PLACES_ANNOTATION) == annotation.as_deref() {
            return Ok(());
        }
        let finalizers = [object.other_finalizers(), vec![FINALIZER]].concat();
        let metadata = json!({"finalizers": finalizers, "annotations": {PLACES_ANNOTATION: annotation}});
        self.context.cluster.patch_metadata(object, metadata).await
    }

    async fn remove_finalizer(&mut self, record: &Record) -> Result<(), Error> {
        launchers::release(self.context, self.key, self.inputs, record).await?;
        let metadata = json!({"finalizers": self.writer.object.other_finalizers()});
        self.context
            .cluster
            .patch_metadata(self.writer.object, metadata)
            .await?;
        tracing::info!("released");
        Ok(())
    }

    async fn note_answered(&mut self, request: &str) -> Result<(), Error> {
        let metadata = json!({"annotations": {ANSWERED_ANNOTATION: request}});
        self.context.cluster.patch_metadata(self.writer.object, metadata).await
    }

    async fn store(&mut self, decision: &Decision, write: Write) -> Result<(), Error> {
        self.writer.write(decision, write).await
    }

    async fn catch_up(&mut self, failure: &Error) -> Result<bool, Error> {
        Ok(failure.is_stale() && self.writer.catch_up().await?)
    }

    async fn act(&mut self, action: &Action, record: &Record) -> Result<Outcome, Error> {
        if !self.context.leadership.is_held() {
            return Err(Error::Stale("the lease"));
        }
        self.context.metrics.count_action(action, record);
        let outcome = self.carry_out(action, record).await;
        Ok(outcome.map_err(|error| CallError {
            message: self.facts.values.redact(&error.message),
            ..error
        }))
    }

    async fn remove_launcher(&mut self, name: &str) -> Result<(), Error> {
        launchers::remove(self.context, &self.key.namespace, name).await
    }

    async fn keep_revision(&mut self, name: &str) -> bool {
        revisions::keep(&self.context.cluster, self.writer.object, name).await
    }

    async fn drop_revision(&mut self, name: &str) {
        revisions::remove(&self.context.cluster, self.key, name).await;
    }
}

impl Live<'_> {
    async fn carry_out(&self, action: &Action, record: &Record) -> Outcome {
        let dataflow = &self.context.dataflow;
        match action {
            Action::Start(launch) => return self.start(launch, record).await,
            Action::Scale {
                address, id, bounds, ..
            } => {
                let scale = |address| async move { dataflow.scale(&address, id, bounds).await };
                self.facts.as_either(address, scale).await?;
            }
            Action::Stop { address, id, mode } => {
                let stop = |address| async move { dataflow.stop(&address, id, *mode).await };
                self.facts.as_either(address, stop).await?;
            }
            Action::RemoveLauncher(name) => launchers::remove(self.context, &self.key.namespace, name).await?,
            Action::Release => {}
        }
        Ok(None)
    }

    async fn start(&self, launch: &Launch, record: &Record) -> Outcome {
        let context = self.context;
        let Some((settings, intent)) = self.facts.settings.zip(record.intent.as_ref()) else {
            return Err(CallError::new(ErrorKind::Rejected, "there is nothing to launch"));
        };
        if let Some((program, language)) = settings.spec.pipeline.program.as_ref().zip(settings.language) {
            let owner = Owner {
                name: &self.key.name,
                uid: &self.inputs.uid,
                label: &self.inputs.owner,
            };
            let job = render::launcher_job(settings, program, language, launch, intent, &owner);
            return launchers::create(context, &self.key.namespace, job)
                .await
                .map(|()| None);
        }
        let id = context
            .dataflow
            .launch(&launch.address, &self.facts.request(settings, launch))
            .await?;
        context.owners.note_launch(&launch.address, &id, &self.inputs.owner);
        Ok(Some(id))
    }
}
