//! A plan in words: its rows, and its totals.

use std::collections::BTreeSet;

use serde_json::Value;

use super::rows::Row;
use crate::cli::{counted, one_line};
use crate::cost::{Estimate, Prices};
use crate::lifecycle::{Applies, Effect};

pub fn is_worth_showing(row: &Row) -> bool {
    row.forecast.action != Effect::None || !row.forecast.notes.is_empty() || !row.changes.is_empty()
}

pub fn summary(rows: &[Row]) -> String {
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

pub fn cost_summary(rows: &[Row], prices: &Prices) -> String {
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

fn when(applies: Applies) -> &'static str {
    match applies {
        Applies::Now => "with this change",
        Applies::NextUpdate => "with the next update",
        Applies::NextFreshLaunch => "with the next fresh launch that someone asks for",
        Applies::NextRun => "with the next run",
    }
}

/// Each changed value, then each field that has none to show, each changed default, and the cost if that changes.
pub fn details(row: &Row) -> Vec<String> {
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
    let defaults = row.forecast.defaults.iter().map(|default| {
        let (from, to) = (value(&default.from), value(&default.to));
        format!("default {}: {from} → {to}, {}", default.field, when(default.applies))
    });
    let [before, after] =
        [row.cost.before, row.cost.after].map(|cost| cost.map_or("none".to_owned(), |cost| price(cost.min, cost.max)));
    let cost =
        (before != after && row.cost.unknown.is_none()).then(|| format!("estimated cost an hour: {before} → {after}"));
    let times = row
        .next_times
        .filter(|times| !times.is_empty())
        .map(|times| format!("next times: {}", times.join(", ")));
    changes
        .chain(other_fields)
        .chain(defaults)
        .chain(cost)
        .chain(times)
        .collect()
}

pub fn text(row: &Row) -> String {
    if !is_worth_showing(row) {
        return String::new();
    }
    let mut text = format!("{:<9} {}\n", format!("{:?}", row.forecast.action), one_line(row.object));
    let notes = row.forecast.notes.iter().map(|note| format!("note: {note}"));
    for line in details(row).into_iter().chain(notes) {
        text += &format!("          {}\n", one_line(&line));
    }
    text
}
