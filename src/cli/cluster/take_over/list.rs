//! What a take-over would do, for the person who is asked.

use anstyle::Style;
use serde_json::json;

use crate::cli::cluster::table::*;
use crate::cli::{counted, json_text};
use crate::controller::preview::{Outcome, Preview};

/// Its place in the list, which starts with what cannot be undone, and how it is shown.
fn look(outcome: &Outcome) -> (u8, &'static str, Style) {
    match outcome {
        Outcome::Stop => (0, "Stop", BAD),
        Outcome::Replace => (1, "Replace", BAD),
        Outcome::Launch => (2, "Launch", BUSY),
        Outcome::Scale => (3, "Scale", BUSY),
        Outcome::Hold => (4, "Hold", BUSY),
        Outcome::NoObject => (5, "NoObject", BUSY),
        Outcome::Nothing => (6, "None", PLAIN),
    }
}

pub fn text(mut previews: Vec<Preview>, format: Format) -> anyhow::Result<String> {
    previews.sort_by_cached_key(|preview| (look(&preview.outcome).0, preview.object.clone()));
    if format == Format::Json {
        let row = |preview: &Preview| {
            let action = look(&preview.outcome).1;
            json!({"action": action, "object": preview.object, "jobIDs": preview.job_ids, "message": preview.message})
        };
        return json_text(&previews.iter().map(row).collect::<Vec<_>>());
    }
    let mut table = Table::default();
    let notable = previews.iter().filter(|one| !matches!(one.outcome, Outcome::Nothing));
    for (index, preview) in notable.enumerate() {
        if index == 0 {
            table.heading(&["ACTION", "OBJECT", "JOB ID", "WHY"]);
        }
        let (_, action, style) = look(&preview.outcome);
        let ids = preview.job_ids.join(",");
        table.row(style, [action, &preview.object, &ids, &preview.message]);
    }
    Ok(table.text()? + &summary(&previews))
}

fn summary(previews: &[Preview]) -> String {
    let count = |outcome: Outcome| {
        let previews = previews.iter();
        previews.filter(|preview| preview.outcome == outcome).count()
    };
    let mut text = format!(
        "{} to launch, {} to replace, {} to scale, {} to stop, {} held, {} unchanged.\n",
        count(Outcome::Launch),
        count(Outcome::Replace),
        count(Outcome::Scale),
        count(Outcome::Stop),
        count(Outcome::Hold),
        count(Outcome::Nothing),
    );
    let missing = count(Outcome::NoObject);
    if missing > 0 {
        text += &format!(
            "This cluster lacks {} with a live job. Such a job runs on, unwatched, until its object is applied.\n",
            counted(missing, "object")
        );
    }
    text
}
