//! What it takes to be `kubectl dataflow`. kubectl runs the binary under other names.

use std::ffi::OsString;
use std::path::Path;

use super::Output;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Own,
    Plugin,
    Completer,
}

pub fn role(words: &[OsString]) -> Role {
    match words.first().and_then(|path| Path::new(path).file_name()?.to_str()) {
        Some("kubectl-dataflow") => Role::Plugin,
        Some("kubectl_complete-dataflow") => Role::Completer,
        _ => Role::Own,
    }
}

/// kubectl's users write `-n shop status` as well as `status -n shop`.
pub fn with_command_first(mut words: Vec<OsString>) -> Vec<OsString> {
    const FLAGS: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];
    let mut command = 1;
    while let Some(word) = words
        .get(command)
        .and_then(|word| word.to_str())
        .filter(|word| FLAGS.iter().any(|flag| word.starts_with(flag)))
    {
        command += if FLAGS.contains(&word) { 2 } else { 1 };
    }
    if command < words.len() {
        words[1..=command].rotate_right(1);
    }
    words
}

/// The candidates for the last word, and then the code that tells kubectl to add no file names of its own.
pub fn complete(mut command: clap::Command, words: Vec<OsString>) -> Output {
    let is_command_typed = words
        .iter()
        .rev()
        .skip(1)
        .any(|word| command.find_subcommand(word).is_some());
    let mut words = if is_command_typed {
        with_command_first(words)
    } else {
        words
    };
    if words.len() == 1 {
        words.push(OsString::new());
    }
    let (last, folder) = (words.len() - 1, std::env::current_dir().ok());
    let found = clap_complete::engine::complete(&mut command, words, last, folder.as_deref()).unwrap_or_default();
    let lines = found
        .iter()
        .map(|candidate| format!("{}\n", candidate.get_value().to_string_lossy()));
    (lines.collect::<String>() + ":4\n").into()
}
