//! Writing to the terminal.

use std::fmt::Display;
use std::io::Write;

use comfy_table::{Row, Table, presets};

/// Prints a line. Unlike `println!`, it does not panic when the reader has gone, as `head` does.
pub(crate) fn say(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Columns with no rules between them.
pub(crate) fn table<R: Into<Row>>(header: &[&str], rows: impl IntoIterator<Item = R>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
    table.trim_fmt()
}
