//! A plan as text, and as a pull request comment.

use std::collections::BTreeSet;

use serde_json::Value;

use super::rows::Row;
use crate::cli::{counted, one_line};
use crate::cost::{Estimate, Prices};
use crate::lifecycle::Effect;
use crate::text::cut;

/// GitHub refuses a comment of more than 65,536 characters.
const COMMENT_BYTES: usize = 60_000;
const TABLE_HEAD: &str = "\n| Job | Action | Changes | Notes |\n|---|---|---|---|\n";

fn is_worth_showing(row: &&Row) -> bool {
    row.forecast.action != Effect::None || !row.forecast.notes.is_empty() || !row.changes.is_empty()
}

/// Whether it may lose state or repeat work, or cannot be done.
fn needs_attention(row: &Row) -> bool {
    let harmful = [
        Effect::Recreate,
        Effect::Rerun,
        Effect::Stop,
        Effect::Orphan,
        Effect::Blocked,
    ];
    row.forecast.loses_state || harmful.into_iter().any(|action| row.forecast.may_be(action))
}

fn summary(rows: &[Row]) -> String {
    let counts = Effect::ALL.map(|effect| (rows.iter().filter(|row| row.forecast.action == effect).count(), effect));
    let parts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, effect)| format!("{count} {effect:?}"))
        .collect();
    format!("Plan: {}.\n", parts.join(", "))
}

fn price(min: f64, max: Option<f64>) -> String {
    match max {
        Some(max) if max == min => format!("${min:.2}"),
        Some(max) => format!("${min:.2} to ${max:.2}"),
        None => format!("${min:.2} or more"),
    }
}

fn total<'a>(estimates: impl Iterator<Item = &'a Estimate> + Clone) -> String {
    price(
        estimates.clone().fold(0.0, |sum, one| sum + one.min),
        estimates.map(|one| one.max).try_fold(0.0, |sum, max| Some(sum + max?)),
    )
}

fn cost_summary(rows: &[Row], prices: &Prices) -> String {
    let priced = || rows.iter().filter(|row| row.cost.unknown.is_none());
    let (before, after) = (
        priced().filter_map(|row| row.cost.before),
        priced().filter_map(|row| row.cost.after),
    );
    let list = |part: fn(&Estimate) -> &Vec<&'static str>| {
        let all: BTreeSet<&str> = before.clone().chain(after.clone()).flat_map(part).copied().collect();
        Vec::from_iter(all).join(", ")
    };
    let (left_out, assumed) = (
        list(|estimate| &estimate.leaves_out),
        list(|estimate| &estimate.assumes),
    );
    let mut text = String::new();
    if !left_out.is_empty() {
        let (date, region) = (one_line(&prices.date), one_line(&prices.region));
        text += &format!(
            "Estimated cost for each hour that all jobs run: {} → {}.\n",
            total(before.clone()),
            total(after.clone())
        );
        text += &format!("It uses the prices of {date} for {region}, in USD, and leaves out {left_out}.\n");
    }
    if !assumed.is_empty() {
        text += &format!("It assumes {assumed}.\n");
    }
    let reasons: BTreeSet<&str> = rows.iter().filter_map(|row| row.cost.unknown).collect();
    for reason in reasons {
        let count = rows.iter().filter(|row| row.cost.unknown == Some(reason)).count();
        text += &format!("No estimate of cost for {}: {reason}.\n", counted(count, "job"));
    }
    text
}

/// Each changed value, then each field that has none to show, then the cost if that changes.
fn details(row: &Row) -> Vec<String> {
    let value = |value: &Value| {
        if value.is_null() {
            "(unset)".to_owned()
        } else {
            value.to_string()
        }
    };
    let changes = row
        .changes
        .iter()
        .map(|change| format!("{}: {} → {}", change.field, value(&change.from), value(&change.to)));
    let changed: BTreeSet<&String> = row.changes.iter().map(|change| &change.field).collect();
    let other_fields = row
        .forecast
        .fields
        .iter()
        .filter(|field| !changed.contains(field))
        .cloned();
    let [before, after] =
        [row.cost.before, row.cost.after].map(|cost| cost.map_or("none".to_owned(), |cost| price(cost.min, cost.max)));
    let cost =
        (before != after && row.cost.unknown.is_none()).then(|| format!("estimated cost an hour: {before} → {after}"));
    let times = row
        .next_times
        .filter(|times| !times.is_empty())
        .map(|times| format!("next times: {}", times.join(", ")));
    changes.chain(other_fields).chain(cost).chain(times).collect()
}

pub fn text(rows: &[Row], prices: &Prices) -> String {
    let mut text = String::new();
    for row in rows.iter().filter(is_worth_showing) {
        text += &format!("{:<9} {}\n", format!("{:?}", row.forecast.action), one_line(row.object));
        for line in details(row)
            .into_iter()
            .chain(row.forecast.notes.iter().map(|note| format!("note: {note}")))
        {
            text += &format!("          {}\n", one_line(&line));
        }
    }
    text + &cost_summary(rows, prices) + &summary(rows)
}

/// Entities keep users' text from being markup; inside <code> it cannot be a mention or a link either.
fn escape(text: &str) -> String {
    let letter = |letter: char| {
        if "\\`*_[]<>&|~$@#!".contains(letter) {
            format!("&#{};", u32::from(letter))
        } else {
            letter.into()
        }
    };
    one_line(text).chars().map(letter).collect()
}

fn code(text: &str) -> String {
    format!("<code>{}</code>", escape(text))
}

/// How much a table row says. A comment that would be too long says less of each job.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    All,
    FirstChange,
    NameOnly,
}

fn table_row(row: &Row, detail: Detail) -> String {
    let (forecast, all) = (&row.forecast, details(row));
    let alarm = if forecast.loses_state || forecast.may_be(Effect::Rerun) {
        " ⚠️"
    } else {
        ""
    };
    let (mut changes, mut notes) = (Vec::new(), Vec::new());
    if detail == Detail::All {
        changes.extend(all.iter().map(|line| code(line)));
        notes.extend(forecast.notes.iter().map(|note| {
            if forecast.action == Effect::Blocked {
                code(note)
            } else {
                escape(note)
            }
        }));
    } else if detail == Detail::FirstChange {
        changes.extend(all.first().map(|line| code(&cut(line, 120))));
        changes.extend((all.len() > 1).then(|| format!("and {} more", all.len() - 1)));
    }
    format!(
        "| {} | **{:?}**{alarm} | {} | {} |\n",
        code(row.object),
        forecast.action,
        changes.join("<br>"),
        notes.join("<br>")
    )
}

/// What needs attention comes first, and the rest is folded.
pub fn markdown(rows: &[Row], prices: &Prices, breaches: &[String]) -> String {
    let mut text = format!("### Dataflow jobs\n\n{}", summary(rows));
    breaches.iter().for_each(|breach| text += &format!("\n**{breach}**\n"));
    cost_summary(rows, prices)
        .lines()
        .for_each(|line| text += &format!("\n{}\n", escape(line)));

    let (first, folded): (Vec<&Row>, Vec<&Row>) = rows
        .iter()
        .filter(is_worth_showing)
        .partition(|row| needs_attention(row));
    let lines = |rows: &[&Row], detail| -> Vec<String> { rows.iter().map(|row| table_row(row, detail)).collect() };
    let fits = |tables: &[Vec<String>; 2]| tables.iter().flatten().map(String::len).sum::<usize>() <= COMMENT_BYTES;
    let choices = [
        (Detail::All, Detail::All),
        (Detail::All, Detail::FirstChange),
        (Detail::FirstChange, Detail::FirstChange),
    ];
    let fitting = choices
        .into_iter()
        .map(|(of_first, of_rest)| [lines(&first, of_first), lines(&folded, of_rest)])
        .find(fits);
    let [first, folded] =
        fitting.unwrap_or_else(|| [lines(&first, Detail::NameOnly), lines(&folded, Detail::NameOnly)]);

    let mut room = COMMENT_BYTES;
    let mut table = |lines: &[String]| {
        let kept: Vec<&str> = lines
            .iter()
            .map(String::as_str)
            .take_while(|line| room.checked_sub(line.len()).map(|left| room = left).is_some())
            .collect();
        let rest = if kept.len() < lines.len() {
            format!("\nAnd {} more. `plan -o text` shows all.\n", lines.len() - kept.len())
        } else {
            String::new()
        };
        format!("{TABLE_HEAD}{}{rest}", kept.concat())
    };
    if !first.is_empty() {
        text += &table(&first);
    }
    if !folded.is_empty() {
        text += &format!(
            "\n<details><summary>{} with no loss of state</summary>\n{}\n</details>\n",
            counted(folded.len(), "change"),
            table(&folded)
        );
    }
    text
}
