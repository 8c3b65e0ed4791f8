//! Text for a person. It gets onto a page only as a [`Span`], which is made harmless as it is built, so nothing
//! that a task, an agent or Git says can drive the terminal.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use clap::builder::StyledStr;
use devrag_proto::harmless;
use textwrap::core::display_width;

const GAP: usize = 2;
/// The last column is never squeezed below this.
const NARROWEST: usize = 24;

#[derive(Clone, Debug)]
pub struct Span {
    text: String,
    style: Style,
}

impl Span {
    fn new(text: &dyn Display, style: Style) -> Self {
        Self { text: harmless(text), style }
    }
}

pub fn plain(text: impl Display) -> Span {
    Span::new(&text, Style::new())
}

pub fn dim(text: impl Display) -> Span {
    Span::new(&text, Style::new().dimmed())
}

pub fn strong(text: impl Display) -> Span {
    Span::new(&text, Style::new().bold())
}

pub fn accent(text: impl Display) -> Span {
    Span::new(&text, AnsiColor::Cyan.on_default())
}

pub fn good(text: impl Display) -> Span {
    Span::new(&text, AnsiColor::Green.on_default())
}

pub fn warn(text: impl Display) -> Span {
    Span::new(&text, AnsiColor::Yellow.on_default())
}

pub fn bad(text: impl Display) -> Span {
    Span::new(&text, AnsiColor::Red.on_default())
}

#[derive(Debug, Default)]
pub struct Page(Vec<Block>);

#[derive(Debug)]
enum Block {
    Text(Span),
    Table { indent: usize, rows: Vec<Vec<Span>>, wraps: bool, least_widths: Vec<usize> },
    Help(StyledStr),
}

impl Page {
    /// The program's own help, which alone brings its styles with it.
    pub fn help(text: StyledStr) -> Self {
        Self(vec![Block::Help(text)])
    }

    /// Adds text with no line break after it.
    pub fn push(&mut self, span: Span) {
        self.0.push(Block::Text(span));
    }

    pub fn line(&mut self, spans: impl IntoIterator<Item = Span>) {
        self.0.extend(spans.into_iter().chain([plain('\n')]).map(Block::Text));
    }

    pub fn say(&mut self, text: impl Display) {
        self.line([plain(text)]);
    }

    pub fn gap(&mut self) {
        self.line([]);
    }

    /// Aligned columns. The last takes the width that is left, and wraps.
    pub fn table(&mut self, rows: impl IntoIterator<Item = Vec<Span>>) {
        self.table_at_least(&[], rows);
    }

    /// As `table`, with the first columns at least so wide.
    pub fn table_at_least(&mut self, widths: &[usize], rows: impl IntoIterator<Item = Vec<Span>>) {
        self.0.push(Block::Table {
            indent: 0,
            rows: rows.into_iter().collect(),
            wraps: true,
            least_widths: widths.into(),
        });
    }

    /// As `table`, but the last column is cut to one line.
    pub fn clipped_table(&mut self, rows: impl IntoIterator<Item = Vec<Span>>) {
        self.0.push(Block::Table {
            indent: 0,
            rows: rows.into_iter().collect(),
            wraps: false,
            least_widths: Vec::new(),
        });
    }

    /// A table under a heading, or nothing at all if there are no rows.
    pub fn section(&mut self, heading: impl Display, rows: impl IntoIterator<Item = Vec<Span>>) {
        let rows: Vec<_> = rows.into_iter().collect();
        if !rows.is_empty() {
            self.gap();
            self.line([strong(heading)]);
            self.0.push(Block::Table { indent: GAP, rows, wraps: true, least_widths: Vec::new() });
        }
    }

    /// The text with its styles as escape codes. With no `width`, nothing wraps.
    pub fn render(&self, width: Option<usize>) -> String {
        let mut out = String::new();
        for block in &self.0 {
            match block {
                Block::Text(span) => paint(&mut out, &span.text, span.style),
                Block::Table { indent, rows, wraps, least_widths } => {
                    lay_out(&mut out, *indent, rows, least_widths, *wraps, width.unwrap_or(usize::MAX))
                }
                Block::Help(text) => _ = write!(out, "{}", text.ansi()),
            }
        }
        out
    }
}

fn lay_out(out: &mut String, indent: usize, rows: &[Vec<Span>], least: &[usize], wraps: bool, width: usize) {
    let one_line = |cell: &Span| cell.text.replace(['\n', '\t'], " ");
    let rows = || rows.iter().filter_map(|row| row.split_last());
    let mut columns: Vec<_> = least.iter().map(|width| width + GAP).collect();
    for (_, cells) in rows() {
        columns.resize(columns.len().max(cells.len()), 0);
        for (column, cell) in columns.iter_mut().zip(cells) {
            *column = (display_width(&one_line(cell)) + GAP).max(*column);
        }
    }
    for (last, cells) in rows() {
        // Spaces are owed until text follows them, so that no line ends in any.
        let (mut margin, mut owed) = (indent, indent);
        for (column, cell) in columns.iter().zip(cells) {
            let text = one_line(cell);
            out.push_str(&" ".repeat(owed));
            paint(out, &text, cell.style);
            (margin, owed) = (margin + column, column - display_width(&text));
        }
        let (text, room) = (last.text.trim_end().replace('\t', "    "), width.saturating_sub(margin).max(NARROWEST));
        let mut lines = textwrap::wrap(&text, room - usize::from(!wraps));
        if !wraps && lines.len() > 1 {
            lines = vec![format!("{}…", lines[0]).into()];
        }
        for line in lines {
            if !line.is_empty() {
                out.push_str(&" ".repeat(owed));
                paint(out, &line, last.style);
            }
            out.push('\n');
            owed = margin;
        }
    }
}

fn paint(out: &mut String, text: &str, style: Style) {
    _ = write!(out, "{style}{text}{style:#}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_drive_the_terminal() {
        let mut page = Page::default();
        page.say("\x1b]0;title\x07\u{9b}2J\rover\u{202e}txt.exe\r\n\t修复");
        assert_eq!(page.render(None), "␛]0;title␇�2J␍over�txt.exe\n\t修复\n");
    }

    #[test]
    fn columns_align_by_display_width_and_the_last_one_wraps() {
        let mut page = Page::default();
        page.table([
            vec![plain("修复"), plain("one two three four five six seven")],
            vec![plain("a\nb"), plain("first\n\nthird")],
        ]);
        let expected = "修复  one two three four five\n      six seven\na b   first\n\n      third\n";
        assert_eq!(page.render(Some(30)), expected);
        assert!(page.render(None).starts_with("修复  one two three four five six seven\n"));
    }
}
