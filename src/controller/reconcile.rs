//! One reconcile: ask the lifecycle, store its record, carry out its action, store the outcome.

use std::time::Duration;

use jiff::Timestamp;
use kube::Resource;
use serde_json::json;

use super::cluster::Error;
use super::inquiry::Inquiry;
use super::object::Object;
use super::{Context, events, launchers};
use crate::api::*;
use crate::dataflow::Subscription;
use crate::lifecycle::{self, Action, Budget, Decision, Desired, Hold, Outcome, Report, Timing};
use crate::render::{self, Launch, Owner};
use crate::rules::{Checks, Policies, Subject, Surroundings, assess};
use crate::settings::Settings;
use crate::wire::{CallError, ErrorKind};

/// More than the operator ever writes into the annotation. Each costs a list.
const MOST_PLACES: usize = 5;

/// What a reconcile leaves for the scheduler.
#[derive(Default)]
pub struct Plans {
    pub wait: Option<Duration>,
    /// Whether trouble makes the wait grow.
    pub backs_off: bool,
    /// Each active job, with the state that status has for it.
    pub polls: Vec<(Subscription, String, JobState)>,
    pub wants_permit: Option<(String, Budget)>,
    /// A turn at the rate limit that was waited for.
    pub permit: Option<(String, Budget)>,
    pub standing: Option<(Reason, Option<JobState>)>,
    pub job_id: Option<String>,
}

impl Plans {
    pub fn is_idle(&self) -> bool {
        self.wait.is_none() && self.polls.is_empty() && self.wants_permit.is_none()
    }
}

pub async fn reconcile(context: &Context, object: &mut Object, plans: &mut Plans) -> Result<(), Error> {
    if object.is_deleting() && !object.has_finalizer() {
        *plans = Plans::default();
        return Ok(());
    }
    let (config, key) = (&context.config, object.key());
    let subject = Subject::read(&key.name, object.spec(), Checks::Shape);
    let team = context.teams.of(&key.namespace)?;
    let policies: Policies = team.policies(config.require_policy);
    let identity = policies.identity();
    let assessment = assess(
        &subject,
        &Surroundings {
            policies,
            programs_disabled: !config.enable_programs,
            templates: &[],
        },
    );
    let desired = desire(
        context,
        object,
        Desired::new(&subject, &assessment, identity.clone(), timing(context)),
        &identity,
    );
    let report = Report {
        generation: object.meta().generation.unwrap_or(0),
        assessment: &assessment,
        endpoint: &config.dataflow_endpoint,
    };

    let mut writer = Writer {
        context,
        report,
        stored: object.status(),
        object,
    };
    let mut inquiry = Inquiry::new(context, &key, &subject, &desired.owner, identity, plans.permit.take());
    let mut decision = inquiry.decide(&desired, &writer.stored.record).await;
    let litter = std::mem::take(&mut decision.litter);
    match decision.action.clone() {
        None => {
            if desired.hold.is_none_or(|hold| hold == Hold::Paused) {
                writer.guard(&decision).await?;
            }
            writer.write(&decision, false).await?;
        }
        Some(Action::Release) => {
            launchers::release(context, &key, &desired, &decision.record).await?;
            *plans = Plans::default();
            return writer.release().await;
        }
        Some(action) => {
            if matches!(action, Action::Start(_)) || (matches!(action, Action::Stop { .. }) && !desired.is_deleting) {
                context.teams.confirm(context, &key.namespace, &team).await?;
            }
            writer.guard(&decision).await?;
            writer.write(&decision, true).await?;
            if !context.leadership.is_held() {
                return Err(Error::Stale("the lease"));
            }
            context.metrics.count_action(&action, &decision.record);
            let owner = Owner {
                name: &key.name,
                uid: &desired.uid,
                label: &desired.owner,
            };
            let outcome = carry_out(&mut inquiry, &action, &decision, assessment.valid_settings(), &owner).await;
            decision = lifecycle::after(&desired, decision, outcome, Timestamp::now());
            writer.write_outcome(&decision).await?;
        }
    }
    for name in litter {
        launchers::remove(context, &key.namespace, &name).await?;
    }
    *plans = inquiry.into_plans(&desired, &decision);
    Ok(())
}

fn timing(context: &Context) -> Timing {
    Timing {
        poll: context.config.poll_interval,
        grace: context.config.launch_grace,
    }
}

/// Adds what the object's metadata and the operator's flags say.
fn desire(context: &Context, object: &Object, of_spec: Desired, identity: &Option<String>) -> Desired {
    let (config, key) = (&context.config, object.key());
    // Users can write the annotation, so it does not open to a refused team what its spec may not.
    let is_refused = of_spec
        .wanted
        .as_ref()
        .is_err_and(|refusal| refusal.reason == Reason::PolicyViolation)
        && !object.has_finalizer();
    let annotation = object.annotation(PLACES_ANNOTATION).filter(|_| !is_refused);
    let places: Vec<String> = annotation
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let own_hold = Hold::of(&of_spec.behaviour, object.annotation(PAUSED_ANNOTATION));
    Desired {
        owner: lifecycle::owner_label(
            config.installation_id.as_deref().unwrap_or_default(),
            &key.namespace,
            &key.name,
        ),
        uid: object.uid().to_owned(),
        is_deleting: object.is_deleting(),
        hold: config
            .dry_run
            .then_some(Hold::Offline)
            .or(own_hold)
            .or(config.paused.then_some(Hold::Paused)),
        last_places: places
            .iter()
            .take(MOST_PLACES)
            .filter_map(|text| Place::parse(text, identity.clone()))
            .collect(),
        ..of_spec
    }
}

async fn carry_out(
    inquiry: &mut Inquiry<'_>,
    action: &Action,
    decision: &Decision,
    settings: Option<&Settings<'_>>,
    owner: &Owner<'_>,
) -> Outcome {
    let (context, namespace) = (inquiry.context, &inquiry.key.namespace);
    let dataflow = &context.dataflow;
    let outcome = match (action, settings.zip(decision.record.intent.as_ref())) {
        (Action::Start(launch), Some((settings, intent))) => {
            match settings.spec.pipeline.program.as_ref().zip(settings.language) {
                Some((program, language)) => launchers::create(
                    context,
                    namespace,
                    render::launcher_job(settings, program, language, launch, intent, owner),
                )
                .await
                .map(|()| None),
                None => {
                    let launch = Launch {
                        sourced: inquiry.values.parameters(),
                        ..launch.clone()
                    };
                    dataflow
                        .launch(
                            &launch.place,
                            &render::request(settings, &launch, &context.config.dataflow_endpoint),
                        )
                        .await
                        .map(Some)
                }
            }
        }
        (Action::Scale { place, id, bounds, .. }, _) => inquiry
            .as_either(place, |place| async move { dataflow.scale(&place, id, bounds).await })
            .await
            .map(|()| None),
        (Action::Stop { place, id, mode }, _) => inquiry
            .as_either(place, |place| async move { dataflow.stop(&place, id, *mode).await })
            .await
            .map(|()| None),
        (Action::RemoveLauncher(name), _) => launchers::remove(context, namespace, name)
            .await
            .map(|()| None)
            .map_err(CallError::from),
        (Action::Start(_) | Action::Release, _) => {
            Err(CallError::new(ErrorKind::Rejected, "there is nothing to launch"))
        }
    };
    outcome.map_err(|error| CallError {
        message: inquiry.values.redact(&error.message),
        ..error
    })
}

/// Writes to one object, each time on top of the version before.
struct Writer<'a> {
    context: &'a Context,
    object: &'a mut Object,
    report: Report<'a>,
    stored: JobStatus,
}

impl Writer<'_> {
    /// Before status says that a job may run, the object gets the finalizer, and the place for when status is lost.
    async fn guard(&mut self, decision: &Decision) -> Result<(), Error> {
        if !decision.record.is_live() || self.object.is_deleting() {
            return Ok(());
        }
        let place = (!decision.places.is_empty())
            .then(|| json!(decision.places.iter().map(Place::to_string).collect::<Vec<_>>()).to_string());
        if self.object.has_finalizer() && self.object.annotation(PLACES_ANNOTATION) == place.as_deref() {
            return Ok(());
        }
        let finalizers = [self.object.other_finalizers(), vec![FINALIZER]].concat();
        let metadata = json!({"finalizers": finalizers, "annotations": {PLACES_ANNOTATION: place}});
        self.context.cluster.patch_metadata(self.object, metadata).await
    }

    async fn release(&mut self) -> Result<(), Error> {
        let metadata = json!({"finalizers": self.object.other_finalizers()});
        self.context
            .cluster
            .patch_metadata(self.object, metadata)
            .await
            .inspect(|()| tracing::info!("released"))
    }

    /// Before an action the write is made even if nothing changes, as it proves that the decision is current.
    async fn write(&mut self, decision: &Decision, precedes_action: bool) -> Result<(), Error> {
        let mut status = lifecycle::status(&self.stored, &self.report, decision, Timestamp::now());
        // While an action keeps being refused, the refusal stays on show rather than flicker.
        let was_refused = lifecycle::ready(&self.stored)
            .is_some_and(|ready| ready.status == "Unknown" || ready.reason == Reason::WaitingForQuota.as_str());
        if precedes_action && was_refused && self.stored.observed_generation == status.observed_generation {
            status.conditions.clone_from(&self.stored.conditions);
        }
        if status != self.stored || precedes_action {
            self.context.cluster.write_status(self.object, &status).await?;
            events::announce(self.context, self.object, &self.stored, &status).await;
            self.stored = status;
        }
        Ok(())
    }

    /// A reply cannot be asked for again, so it is worth storing even if the spec was edited during the call.
    async fn write_outcome(&mut self, decision: &Decision) -> Result<(), Error> {
        match self.write(decision, false).await {
            Err(error) if error.is_stale() => {}
            written => return written,
        }
        let is_same = |live: &Object| live.uid() == self.object.uid() && live.status().record == self.stored.record;
        if let Some(live) = self.context.cluster.get(&self.object.key()).await?.filter(is_same) {
            *self.object = live;
            self.write(decision, false).await?;
        }
        Err(Error::Stale("the object"))
    }
}
