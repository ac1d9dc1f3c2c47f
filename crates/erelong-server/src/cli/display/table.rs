//! Tables without borders, which `grep` and `awk` can read too.

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Row, Table, Width};

/// What a column holds, under its heading.
#[derive(Clone, Copy)]
pub enum Column {
    /// Text that is shown whole.
    Text(&'static str),
    /// A number, aligned to the right.
    Number(&'static str),
    /// Text that is cut to fit the terminal, and left out if no row has any.
    Excerpt(&'static str),
}

/// A line for each row, below the headings. The cells must be safe for a terminal.
pub fn rows<const N: usize>(columns: [Column; N], rows: &[[String; N]]) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_truncation_indicator("…");
    table.set_header(columns.map(|(Column::Text(name) | Column::Number(name) | Column::Excerpt(name))| name));
    for cells in rows {
        let mut row = Row::from(cells);
        row.max_height(1);
        table.add_row(row);
    }
    for (index, (column, kind)) in table.column_iter_mut().zip(columns).enumerate() {
        // Excerpts are cut anywhere, not at spaces: no cell has a NUL.
        column.set_padding((0, 2)).set_delimiter('\0').set_constraint(match kind {
            Column::Excerpt(_) if rows.iter().all(|cells| cells[index].is_empty()) => ColumnConstraint::Hidden,
            Column::Excerpt(_) => ColumnConstraint::LowerBoundary(Width::Fixed(12)),
            Column::Text(_) | Column::Number(_) => ColumnConstraint::ContentWidth,
        });
        if let Column::Number(_) = kind {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A label and a value on each line. A value's further lines are indented, so none can pass for a label.
pub fn fields(fields: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> String {
    let fields: Vec<_> = fields.into_iter().collect();
    let width = fields.iter().map(|(label, _)| label.as_ref().len()).max().unwrap_or(0) + 2;
    let indent = format!("\n{:width$}", "");
    let lines =
        fields.iter().map(|(label, value)| format!("{:width$}{}", label.as_ref(), value.replace('\n', &indent)));
    lines.collect::<Vec<_>>().join("\n")
}
