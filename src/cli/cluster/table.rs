//! Aligned text, which is coloured on a terminal.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use tabwriter::TabWriter;

use crate::cli::{is_coloured, one_line};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BUSY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Each cell is text: whatever a terminal would obey is escaped.
#[derive(Default)]
pub struct Table(String);

impl Table {
    /// The first cell gets the style.
    pub fn row<T: AsRef<str>>(&mut self, style: Style, cells: impl IntoIterator<Item = T>) {
        self.styled_row(
            cells
                .into_iter()
                .enumerate()
                .map(|(index, cell)| (if index == 0 { style } else { PLAIN }, cell)),
        );
    }

    pub fn heading(&mut self, cells: &[&str]) {
        self.styled_row(cells.iter().map(|cell| (HEADING, cell)));
    }

    pub fn styled_row<T: AsRef<str>>(&mut self, cells: impl Iterator<Item = (Style, T)>) {
        let is_coloured = is_coloured();
        let cell = |(style, text): (Style, T)| {
            let style = if is_coloured { style } else { PLAIN };
            format!("{style}{}{style:#}", one_line(text.as_ref()))
        };
        self.0 += cells.map(cell).collect::<Vec<_>>().join("\t").trim_end();
        self.0.push('\n');
    }

    /// Starts a part that has columns of its own.
    pub fn section(&mut self, title: &str) {
        self.0.push('\n');
        self.heading(&[title]);
    }

    pub fn text(self) -> anyhow::Result<String> {
        let mut writer = TabWriter::new(Vec::new()).ansi(true).padding(3).minwidth(0);
        writer.write_all(self.0.as_bytes())?;
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}
