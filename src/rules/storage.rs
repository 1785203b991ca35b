//! Cloud Storage paths and encryption keys.

use std::net::Ipv4Addr;

use super::Findings;
use crate::api::Language;
use crate::settings::table::*;
use crate::settings::{Given, Origin, Settings, Target};
use crate::text::{quoted, regex};

rules! {
    GCS_PATH = error("gcs-path", "A Cloud Storage path is `gs://`, a legal bucket name and a path on one line.");
    BUCKET_GOOGLE = warning("bucket-google", "A bucket's name does not hold `google` or start with `goog`, unless it is Google's.");
    BARE_BUCKET = error("bare-bucket", "A temp or staging location is a folder, not a whole bucket. Only a Java program is refused for it.");
    TEMP_REQUIRED = error("temp-location-required", "A Python or Go program has a temp or staging location. For Google's classic templates this only warns.");
    KMS_FORM = error("kms-key", "A KMS key is `projects/P/locations/L/keyRings/R/cryptoKeys/K`.");
    KMS_REGION = error("kms-region", "The key is in the job's region; global and multi-region keys do not work.");
    KMS_TEMP = error("kms-temp-location", "A job with a KMS key names its temp location. A template may have its own, so there this only warns.");
}

pub(super) fn check(settings: &Settings, out: &mut Findings) {
    // Java's tempLocation may be on any file system once gcpTempLocation is given too.
    let has_own_gcp_temp = settings.is_passed_through(&GCP_TEMP_LOCATION);
    for setting in [&TEMP_LOCATION, &GCP_TEMP_LOCATION, &STAGING_LOCATION, &HEAP_DUMPS] {
        let is_exempt = setting == &TEMP_LOCATION && has_own_gcp_temp;
        let is_derived = |origin| {
            origin == Origin::Default
                && settings.defaults.iter().all(|default| {
                    default.field != setting.title() || default.source != crate::api::DefaultSource::Policy
                })
        };
        if let Some(given) = settings
            .get(setting)
            .filter(|given| !is_exempt && !is_derived(given.origin))
            && let Some(object) = check_path(given.value.as_str().unwrap_or_default(), &given.field, out)
        {
            check_folder(settings, given, object, out);
        }
    }
    if let Some((path, field)) = settings.template()
        && check_path(&path, field, out).is_some_and(|object| object.is_empty() || object.ends_with('/'))
    {
        out.add(
            GCS_PATH,
            field,
            "names a folder, not a template",
            "add the template's file name",
        );
    }
    let has_temp = settings
        .get(&TEMP_LOCATION)
        .or(settings.get(&GCP_TEMP_LOCATION))
        .is_some();
    let is_googles_classic = settings.target == Target::Classic
        && settings
            .template()
            .is_some_and(|(path, _)| path.starts_with("gs://dataflow-templates"));
    let is_program = matches!(settings.target, Target::Program(Language::Python | Language::Go));
    if !has_temp && (is_program || is_googles_classic) {
        out.add_if_certain(
            is_program,
            TEMP_REQUIRED,
            "spec.tempLocation",
            "this pipeline needs a temp location",
            "set it to gs://BUCKET/tmp",
        );
    }
    check_key(settings, has_temp, out);
}

fn check_folder(settings: &Settings, given: &Given, object: &str, out: &mut Findings) {
    let is_checked_by_java = settings.language == Some(Language::Java) && given.setting != &HEAP_DUMPS;
    // A template may have been built with locations of its own.
    let is_certain = is_checked_by_java && !settings.target.is_template();
    let (rule, message, hint) = match object {
        "" | "/" if is_checked_by_java => (
            BARE_BUCKET,
            "is a whole bucket, which Java refuses",
            "add a folder, such as /tmp",
        ),
        "" => (
            BARE_BUCKET,
            "is a whole bucket, and Python replaces such a path in silence",
            "add a folder, such as /tmp",
        ),
        _ if is_checked_by_java && object.contains("//") => {
            (GCS_PATH, "has two slashes in a row, which Java refuses", "remove one")
        }
        _ => return,
    };
    out.add_if_certain(is_certain, rule, &given.field, message, hint);
}

/// Returns what follows the bucket, if the path is legal.
fn check_path<'a>(path: &'a str, field: &str, out: &mut Findings) -> Option<&'a str> {
    let Some(rest) = path.strip_prefix("gs://").filter(|rest| !rest.contains(['\r', '\n'])) else {
        out.add(
            GCS_PATH,
            field,
            format!("{} is not a Cloud Storage path", quoted(path)),
            "write gs://BUCKET/PATH on one line",
        );
        return None;
    };
    let (bucket, object) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let is_legal = regex!("^[a-z0-9][-._a-z0-9]+[a-z0-9]$").is_match(bucket)
        && bucket.len() <= 222
        && bucket.split('.').all(|part| (1..=63).contains(&part.len()))
        && bucket.parse::<Ipv4Addr>().is_err();
    if !is_legal {
        let hint = "use 3 to 63 lower-case letters, digits, ., _ or -, with a letter or digit at each end";
        out.add(
            GCS_PATH,
            field,
            format!("{} is not a legal bucket name", quoted(bucket)),
            hint,
        );
        return None;
    }
    if bucket.starts_with("goog") || bucket.contains("google") {
        out.add(
            BUCKET_GOOGLE,
            field,
            format!("only Google can create a bucket named {bucket}"),
            "check the name",
        );
    }
    Some(object)
}

fn check_key(settings: &Settings, has_temp: bool, out: &mut Findings) {
    let Some(key) = settings.text(&KMS_KEY) else { return };
    let (field, region) = (settings.field(&KMS_KEY), settings.text(&REGION).unwrap_or_default());
    let pattern = regex!(
        "^projects/[-a-z0-9:.]+/locations/([-a-z0-9]+)/keyRings/[-_a-zA-Z0-9]{1,63}/cryptoKeys/[-_a-zA-Z0-9]{1,63}$"
    );
    match pattern.captures(key) {
        None => {
            let hint = "write projects/P/locations/L/keyRings/R/cryptoKeys/K, without a version";
            out.add(KMS_FORM, &field, format!("{} is not a key's name", quoted(key)), hint);
        }
        Some(parts) if parts[1] != *region => {
            let message = format!("the key is in {}, but the job is in {region}", &parts[1]);
            out.add(KMS_REGION, &field, message, format!("use a key in {region}"));
        }
        Some(_) => {}
    }
    if !has_temp {
        let message = "a job with a KMS key needs an explicit temp location";
        out.add_if_certain(
            settings.target != Target::Flex,
            KMS_TEMP,
            field,
            message,
            "set spec.tempLocation",
        );
    }
}
