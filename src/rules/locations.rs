//! Regions, zones and networks.

use super::Findings;
use crate::api::DefaultSource;
use crate::settings::table::*;
use crate::settings::{REGIONS, Settings, region_of_zone};
use crate::text::{did_you_mean, quoted, regex};

rules! {
    REGION_DEFAULT = warning("region-default", "The region is given, rather than left to be us-central1.");
    REGION_FORM = error("region", "A region looks like europe-west1.");
    REGION_UNKNOWN = warning("unknown-region", "The region is one in which Dataflow is known to run.");
    ZONE_FORM = error("zone", "A zone looks like europe-west1-b. An unusual suffix only warns.");
    ZONE_DEPRECATED = warning("zone-deprecated", "The deprecated `zone` option is not used.");
    PLACEMENT = error("placement", "At most one of the workers' region, their zone and the deprecated zone is set.");
    WORKERS_ELSEWHERE = warning("workers-outside-region", "The workers are in the job's region.");
    NETWORK_FORM = warning("network", "The network is given by its name.");
    SUBNETWORK_FORM = error("subnetwork", "The subnetwork is a `regions/…` or `projects/…` path, or a URL on www.googleapis.com.");
    SUBNETWORK_REGION = error("subnetwork-region", "The subnetwork is in the workers' region.");
}

pub(super) fn check(settings: &Settings, out: &mut Findings) {
    if settings
        .defaults
        .iter()
        .any(|default| default.field == "spec.region" && default.source == DefaultSource::Operator)
    {
        out.add(
            REGION_DEFAULT,
            "spec.region",
            "no region is given, so the job runs in us-central1",
            "set the region of your data",
        );
    }
    for setting in [&REGION, &WORKER_REGION] {
        if let Some(region) = settings.text(setting) {
            check_region(region, settings.field(setting), out);
        }
    }
    check_placement(settings, out);
    if let Some(network) = settings
        .text(&NETWORK)
        .filter(|name| !regex!("^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$").is_match(name))
    {
        let message = format!(
            "{} is not a plain network name, the only form that Google documents",
            quoted(network)
        );
        out.add(
            NETWORK_FORM,
            settings.field(&NETWORK),
            message,
            "give the name alone, or only the subnetwork",
        );
    }
    check_subnetwork(settings, out);
}

fn check_region(region: &str, field: String, out: &mut Findings) {
    if REGIONS.contains(&region) {
        return;
    }
    let suggestion = did_you_mean(region, REGIONS.iter().copied());
    if !regex!("^[a-z]+-[a-z]+[0-9]+$").is_match(region) {
        let hint = suggestion.unwrap_or_else(|| "write it like europe-west1".to_owned());
        out.add(REGION_FORM, field, format!("{} is not a region", quoted(region)), hint);
    } else {
        let message = format!("{region} is not a known Dataflow region; Google has run such jobs in us-central1");
        out.add(
            REGION_UNKNOWN,
            field,
            message,
            suggestion.unwrap_or_else(|| "check the name".to_owned()),
        );
    }
}

fn workers_region<'a>(settings: &'a Settings) -> &'a str {
    let of_zone = settings.zone().and_then(|zone| zone.value.as_str()).map(region_of_zone);
    of_zone
        .or(settings.text(&WORKER_REGION))
        .or(settings.text(&REGION))
        .unwrap_or_default()
}

fn check_placement(settings: &Settings, out: &mut Findings) {
    let placed: Vec<_> = [&WORKER_REGION, &WORKER_ZONE, &LEGACY_ZONE]
        .into_iter()
        .filter_map(|setting| settings.get(setting))
        .collect();
    if let [first, second, ..] = placed[..] {
        out.add(
            PLACEMENT,
            &second.field,
            format!("cannot be combined with {}", first.field),
            "keep one of them",
        );
    }
    if let Some(legacy) = settings.get(&LEGACY_ZONE) {
        out.add(
            ZONE_DEPRECATED,
            &legacy.field,
            "the zone option is deprecated",
            "use spec.workers.zone",
        );
    }
    if let Some(given) = settings.zone() {
        let zone = given.value.as_str().unwrap_or_default();
        let is_malformed = !regex!("^[a-z]+-[a-z]+[0-9]+-[a-z0-9]+$").is_match(zone);
        if is_malformed || !regex!("-(ai[0-9])?[a-z]$").is_match(zone) {
            let message = format!("{} does not look like a zone", quoted(zone));
            return out.add_if_certain(
                is_malformed,
                ZONE_FORM,
                &given.field,
                message,
                "write it like europe-west1-b",
            );
        }
    }
    let (workers, job) = (workers_region(settings), settings.text(&REGION).unwrap_or_default());
    if let (Some(given), true) = (placed.last(), workers != job) {
        let message = format!(
            "puts the workers in {workers}, outside the job's region {job}, which Beam 2.44 and later do not support"
        );
        out.add(
            WORKERS_ELSEWHERE,
            &given.field,
            message,
            format!("set spec.region: {workers}, or remove this"),
        );
    }
}

fn check_subnetwork(settings: &Settings, out: &mut Findings) {
    let Some(subnetwork) = settings.text(&SUBNETWORK) else {
        return;
    };
    let (field, region) = (settings.field(&SUBNETWORK), workers_region(settings));
    let pattern = regex!(
        r"^(?:(?:https://www\.googleapis\.com/compute/[a-z0-9]+/)?projects/[-a-z0-9:.]+/)?regions/([-a-z0-9]+)/subnetworks/[a-z]([-a-z0-9]*[a-z0-9])?$"
    );
    match pattern.captures(subnetwork) {
        Some(parts) if parts[1] == *region => {}
        Some(parts) => {
            let message = format!("the subnetwork is in {}, but the workers are in {region}", &parts[1]);
            out.add(
                SUBNETWORK_REGION,
                field,
                message,
                format!("use a subnetwork in {region}, or change the region"),
            );
        }
        None if subnetwork.starts_with("https://compute.googleapis.com/") => {
            out.add(
                SUBNETWORK_FORM,
                field,
                "Dataflow does not take a subnetwork URL on compute.googleapis.com",
                "use the host www.googleapis.com",
            );
        }
        None => {
            let name = subnetwork.rsplit('/').next().unwrap_or_default();
            let hint = format!(
                "write regions/{region}/subnetworks/{}, or the full URL for Shared VPC",
                crate::text::cut(name, 63)
            );
            out.add(
                SUBNETWORK_FORM,
                field,
                format!("{} is not a subnetwork's path", quoted(subnetwork)),
                hint,
            );
        }
    }
}
