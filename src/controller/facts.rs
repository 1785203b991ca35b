//! Answers the lifecycle's questions during one reconcile.

use std::time::Duration;

use jiff::Timestamp;

use super::object::Key;
use super::plans::{Plans, QueuePlace};
use super::secrets::Values;
use super::standing::Standing;
use super::{Context, launchers, peers};
use crate::api::{JobAddress, JobSpec, LaunchMethod, Record};
use crate::dataflow::{Subscription, Watch};
use crate::lifecycle::{self, Answer, Decision, Inputs, Phase, Query, RateLimit, ReadOnly};
use crate::render::{self, Launch};
use crate::rules::{Policies, Subject};
use crate::settings::Settings;
use crate::text::{cut, regex};
use crate::wire::{CallError, ErrorKind, Request, is_job_quota_refusal, mentions_job_quota};

/// Dataflow's words for a full quota, for where the rest of a text is withheld or cut.
const JOB_QUOTA: &str = "Dataflow quota error for jobs-per-project quota.";

pub struct FactFetcher<'a> {
    pub context: &'a Context,
    pub key: &'a Key,
    /// What the spec's Secrets and ConfigMaps held, once they have been needed.
    pub values: Values,
    /// `None` for a spec that may not be launched.
    pub settings: Option<&'a Settings<'a>>,
    subject: &'a Subject,
    inputs: &'a Inputs,
    policies: &'a Policies<'a>,
    /// The identity that policies give now.
    identity: Option<String>,
    permit: Option<(String, RateLimit)>,
    wants_permit: Option<(String, RateLimit)>,
    subscriptions: Vec<(Subscription, String)>,
    watches: Vec<Watch>,
    retry_after: Option<Duration>,
}

impl<'a> FactFetcher<'a> {
    pub fn new(
        context: &'a Context,
        key: &'a Key,
        subject: &'a Subject,
        settings: Option<&'a Settings<'a>>,
        inputs: &'a Inputs,
        policies: &'a Policies<'a>,
        permit: Option<(String, RateLimit)>,
    ) -> Self {
        Self {
            context,
            key,
            subject,
            settings,
            inputs,
            policies,
            identity: policies.identity(),
            permit,
            values: Values::default(),
            wants_permit: None,
            subscriptions: Vec::new(),
            watches: Vec::new(),
            retry_after: None,
        }
    }

    pub async fn answer(&mut self, query: &Query, record: &Record) -> Result<Answer, CallError> {
        // Boxed, as it is large, and most reconciles ask only one question.
        let answer = Box::pin(self.fetch(query, record)).await;
        self.retry_after = self
            .retry_after
            .max(answer.as_ref().err().and_then(|error| error.retry_after));
        answer
    }

    /// Calls as the identity that launched the job and, if that is refused, as the one that policies give now.
    pub async fn as_either<T, F: Future<Output = Result<T, CallError>>>(
        &self,
        address: &JobAddress,
        call: impl Fn(JobAddress) -> F,
    ) -> Result<T, CallError> {
        match call(address.clone()).await {
            Err(error) if error.kind == ErrorKind::Denied && address.identity != self.identity => {
                call(JobAddress {
                    identity: self.identity.clone(),
                    ..address.clone()
                })
                .await
            }
            result => result,
        }
    }

    async fn fetch(&mut self, query: &Query, record: &Record) -> Result<Answer, CallError> {
        let (context, dataflow) = (self.context, &self.context.dataflow);
        Ok(match query {
            Query::Polled(address, id) => {
                let subscribe = |address: JobAddress| async move {
                    let mut subscription = context.poller.subscribe(&address);
                    subscription.state(id).await.map(|state| (subscription, state))
                };
                let (subscription, state) = self.as_either(address, subscribe).await?;
                self.subscriptions.push((subscription, id.clone()));
                Answer::Polled(state)
            }
            Query::Job(address, id) => Answer::Job(
                self.as_either(address, |address| async move { dataflow.job(&address, id).await })
                    .await?
                    .into(),
            ),
            Query::JobsNamed(address) => Answer::JobsNamed(
                self.as_either(address, |address| async move { dataflow.jobs_named(&address).await })
                    .await?,
            ),
            Query::JobNamesOf { region, owner } => {
                let names = |region| async move { context.owners.job_names(dataflow, &region, owner).await };
                Answer::JobNames(self.as_either(region, names).await?)
            }
            Query::Details(address, id) => {
                let details = |address| async move { dataflow.details(&address, id).await };
                Answer::Details(self.as_either(address, details).await?.into())
            }
            Query::Usage(address, id) => {
                let usage = |address| async move { dataflow.usage(&address, id).await };
                Answer::Usage(self.as_either(address, usage).await?)
            }
            Query::Peer(name) => Answer::Peer(peers::read(context, name).await?.map(Box::new)),
            Query::Heirs => {
                // A deletion has waited for its own namespace's list already, and no other namespace may hold it up.
                if !self.inputs.is_deleting {
                    self.until_all_are_listed().await?;
                }
                Answer::Heirs(context.scheduler.heirs(self.key))
            }
            Query::Failure { address, id, secrets } => Answer::Failure(self.failure(address, id, secrets).await?),
            Query::LatestError { address, id, secrets } => {
                let latest = |address| async move { dataflow.latest_error(&address, id).await };
                Answer::LatestError(match self.as_either(address, latest).await? {
                    Some(error) => Some(cut(self.without_secrets(&error, secrets).await?.trim(), 600).into_owned()),
                    None => None,
                })
            }
            Query::Readings(address, id) => {
                let mut watch = context.monitor.watch(address, id, &self.inputs.behaviour.health);
                let readings = watch.readings();
                self.watches.push(watch);
                Answer::Readings(readings?)
            }
            Query::TryLaunch(address) => Answer::TryLaunch(self.try_launch(address).await?),
            Query::Launchers => Answer::Launchers(self.launchers(record).await?),
            Query::OtherOwner(id) => Answer::OtherOwner(self.other_owner(id).await?),
            Query::Parameters => Answer::Parameters(self.read_values().await.map_err(|error| error.message)),
            Query::TakeTurn { limit, waiting_since } => {
                self.until_all_are_listed().await?;
                Answer::AheadInQueue(context.scheduler.take_rollout_turn(self.key, *limit, *waiting_since))
            }
            Query::MayCall(project, limit) => {
                let key = (project.clone(), *limit);
                let may_go = self.permit.take_if(|permit| *permit == key).is_some() || context.limits.try_take(&key);
                self.wants_permit = (!may_go).then_some(key);
                Answer::MayCall(may_go)
            }
        })
    }

    async fn failure(&mut self, address: &JobAddress, id: &str, secrets: &Option<String>) -> Result<String, CallError> {
        let dataflow = &self.context.dataflow;
        let errors = self
            .as_either(address, |address| async move { dataflow.errors(&address, id).await })
            .await?;
        // The first error is often the cause, and the last one the summary.
        let telling = errors
            .first()
            .into_iter()
            .chain(errors.iter().skip(1).rev().take(2).rev());
        let mut parts = Vec::new();
        for error in telling {
            parts.push(cut(self.without_secrets(error, secrets).await?.trim(), 800).into_owned());
        }
        parts.dedup();
        if parts.is_empty() {
            parts.push("Dataflow logged no error.".to_owned());
        }
        // What made a Flex Template's launcher fail is in its log, and not among the errors.
        if errors
            .iter()
            .any(|error| regex!("(?i)launcher|template launch|polling result file").is_match(error))
        {
            let log = self
                .as_either(
                    address,
                    |address| async move { dataflow.launcher_log(&address, id).await },
                )
                .await?;
            let log = log.unwrap_or_else(|| format!("template_launches/{id}/console_logs, under the staging location"));
            parts.push(format!("The launcher's log is {}", cut(&log, 400)));
        }
        Ok(parts.join(" "))
    }

    /// A template launch, with the values of its Secrets and ConfigMaps.
    pub fn request(&self, settings: &Settings, launch: &Launch) -> Request {
        let launch = Launch {
            sourced: self.values.parameters(),
            ..launch.clone()
        };
        render::request(settings, &launch, &self.context.config.dataflow_endpoint)
    }

    async fn try_launch(&self, address: &JobAddress) -> Result<(), CallError> {
        let settings = self
            .settings
            .ok_or_else(|| CallError::new(ErrorKind::Rejected, "there is nothing to launch"))?;
        let request = self.request(
            settings,
            &Launch {
                address: address.clone(),
                ..Launch::default()
            },
        );
        let tried = self.context.dataflow.try_launch(address, &request).await;
        tried.map_err(|error| CallError {
            message: self.values.redact(&error.message),
            ..error
        })
    }

    async fn until_all_are_listed(&self) -> Result<(), CallError> {
        let listed = tokio::time::timeout(Duration::from_secs(5), self.context.scheduler.until_listed()).await;
        listed.map_err(|_| {
            CallError::new(
                ErrorKind::Doubt,
                "not every watched namespace has been listed, and another object may have the job or the turn",
            )
        })
    }

    async fn other_owner(&self, id: &str) -> Result<Option<String>, CallError> {
        self.until_all_are_listed().await?;
        let other = self.context.scheduler.claim(self.key, id);
        Ok(other.map(|key| key.to_string()))
    }

    async fn launchers(&mut self, record: &Record) -> Result<Vec<lifecycle::Launcher>, CallError> {
        // With programs turned off there may be no permission to ask, so only a launcher that status names is worth it.
        let is_expected = record
            .intent
            .iter()
            .any(|intent| intent.attempt.method != LaunchMethod::Template)
            || record.active_runs().any(|run| run.is_direct());
        if !self.context.config.enable_programs && !is_expected {
            return Ok(Vec::new());
        }
        let mut found = launchers::list(self.context, &self.key.namespace, &self.inputs.owner).await?;
        // Whoever can write Jobs can write the intent on one, so it chooses neither a project nor an identity.
        let is_allowed = |address: &JobAddress| {
            address.project.is_empty() || record.has_address(address) || self.policies.allow(address)
        };
        found.retain(|launcher| {
            launcher
                .intent
                .as_ref()
                .is_none_or(|intent| is_allowed(&intent.attempt.address))
        });
        for launcher in &mut found {
            launcher
                .intent
                .iter_mut()
                .for_each(|intent| intent.attempt.address.identity.clone_from(&self.identity));
            if let (Phase::Failed(output), Some(intent)) = (&mut launcher.phase, &launcher.intent) {
                let (exit, tail) = output.split_once('\n').unwrap_or((output, ""));
                let is_over_quota = mentions_job_quota(tail);
                let tail = self.without_secrets(tail, &intent.attempt.secrets).await?;
                let tail = tail[tail.ceil_char_boundary(tail.len().saturating_sub(1500))..].trim();
                *output = if tail.is_empty() {
                    exit.to_owned()
                } else {
                    format!("{exit}. Its output ends: {tail}")
                };
                if is_over_quota && !mentions_job_quota(output) {
                    *output = format!("{JOB_QUOTA} {output}");
                }
            }
        }
        Ok(found)
    }

    async fn read_values(&mut self) -> Result<Option<String>, CallError> {
        if let (false, Some(spec)) = (self.values.is_read(), &self.subject.spec) {
            self.values = Values::read(&self.context.cluster, &self.key.namespace, spec).await?;
        }
        Ok(self.values.versions())
    }

    /// Text from a launch that had Secrets can be cleaned only while they still hold what they held then. An adopted
    /// job has no `versions`: nobody knows what it was given.
    async fn without_secrets(&mut self, text: &str, versions: &Option<String>) -> Result<String, CallError> {
        let has_secrets = self
            .subject
            .spec
            .iter()
            .flat_map(JobSpec::value_sources)
            .any(|source| source.secret_key_ref.is_some());
        if versions.is_none() && !has_secrets {
            return Ok(text.to_owned());
        }
        Ok(match self.read_values().await {
            Err(error) if error.is_transient() => return Err(error),
            Ok(now) if now == *versions => self.values.redact(text),
            _ if is_job_quota_refusal(text) => JOB_QUOTA.to_owned(),
            _ => {
                "The message is withheld, as it may repeat a Secret whose value at the launch is not known.".to_owned()
            }
        })
    }

    pub fn into_plans(mut self, decision: &Decision, schedule: Option<&str>) -> Plans {
        let inputs = self.inputs;
        let watches = self.watches.into_iter().filter_map(|watch| {
            let run = decision
                .record
                .runs()
                .find(|run| run.id == watch.job_id() && lifecycle::is_monitored(inputs, run))?;
            Some((watch, run.health.as_ref().map(|verdict| verdict.reason)))
        });
        let polled = decision
            .record
            .active_runs()
            .filter(|run| !run.is_direct() && inputs.read_only != Some(ReadOnly::Offline));
        let polls = polled.map(|run| {
            let used = self
                .subscriptions
                .iter()
                .position(|(_, id)| *id == run.id)
                .map(|index| self.subscriptions.swap_remove(index).0);
            (
                used.unwrap_or_else(|| self.context.poller.subscribe(run.address())),
                run.id.clone(),
                run.state.clone(),
            )
        });
        let until_wake = decision
            .wake
            .map(|wake| wake.duration_since(Timestamp::now()).try_into().unwrap_or_default());

        Plans {
            polls: polls.collect(),
            watches: watches.collect(),
            wait: until_wake.max(self.retry_after),
            backs_off: decision.backs_off,
            wants_permit: self.wants_permit,
            permit: None,
            place: QueuePlace::of(decision.record.turn.as_ref(), decision.ready.reason.as_str()),
            standing: Some(Standing::new(
                self.key,
                decision.ready.reason,
                &decision.record,
                schedule,
            )),
            job_ids: decision.record.runs().map(|run| run.id.as_str().into()).collect(),
        }
    }
}
