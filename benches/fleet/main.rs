//! `make bench` and `make soak`: the release binary on a real API server and the emulator. Linux only, for `/proc`.
//! `docs/performance.md` has the method.
#![allow(clippy::unwrap_used, clippy::panic)]

mod dry_run;
#[allow(dead_code)]
#[path = "../../tests/system/harness/mod.rs"]
mod harness;
mod health;
mod live;
mod rig;
mod soak;
mod validate;

/// One line of the table. `is_met` is `None` for a figure without a target.
fn report(measure: &str, figure: String, target: &str, is_met: Option<bool>) {
    println!(
        "| {measure} | {figure} | {target} | {} |",
        is_met.map_or("", |is_met| if is_met { "met" } else { "NOT MET" })
    );
}

fn main() {
    let asked: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    if asked == ["soak"] {
        return soak::run();
    }
    println!("| Measure | Figure | Target | |\n|---|---|---|---|");
    let parts: [(&str, fn()); 5] = [
        ("dry-run", dry_run::run),
        ("fleet", live::fleet),
        ("health", health::run),
        ("large-fleet", live::large_fleet),
        ("validate", validate::run),
    ];
    parts
        .iter()
        .filter(|(name, _)| asked.is_empty() || asked.iter().any(|part| part == name))
        .for_each(|(_, run)| run());
}
