//! Output helpers for all commands: printing a line, redrawing the screen, and laying out a table.

use std::fmt::Display;
use std::io::Write;

use comfy_table::{Row, Table, presets};
use tidegate::embed::is_layout_control;

/// Prints a line. Unlike `println!`, it does not panic when the reader closes the pipe, as `head` does.
pub(crate) fn print_line(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Prints a line to stderr. It ignores any error, since a full disk must not keep a bot from starting.
pub(crate) fn eprint_line(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Escapes control characters, and those that break a line or reverse its direction. It does not shorten the text.
pub(crate) fn escaped(text: &str) -> String {
    text.chars()
        .map(|c| if is_layout_control(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Redraws the terminal with `text`, cut to the terminal's size so that the top stays in view.
pub(crate) fn redraw(text: &str) -> std::io::Result<()> {
    const HOME_WITHOUT_WRAPPING: &str = "\x1b[H\x1b[?7l";
    const CLEAR_LINE: &str = "\x1b[K";
    const CLEAR_BELOW_AND_WRAP: &str = "\x1b[J\x1b[?7h";
    crate::os::shell::enable_escape_sequences();
    let lines = text.lines().take(terminal_height().map_or(usize::MAX, |rows| rows - 1));
    let screen: String = lines.flat_map(|line| [CLEAR_LINE, line, "\n"]).collect();
    let mut terminal = std::io::stdout().lock();
    write!(terminal, "{HOME_WITHOUT_WRAPPING}{screen}{CLEAR_BELOW_AND_WRAP}")?;
    terminal.flush()
}

fn terminal_height() -> Option<usize> {
    let (_, terminal_size::Height(rows)) = terminal_size::terminal_size_of(std::io::stdout())?;
    Some(usize::from(rows)).filter(|rows| *rows > 1)
}

/// Lays out a table with no borders.
pub(crate) fn table<R: Into<Row>>(header: &[&str], rows: impl IntoIterator<Item = R>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((2, 0));
    }
    table.trim_fmt()
}
