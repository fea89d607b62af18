//! Lays a table out on a grid, so that columns line up under spans.

use super::Table;
use super::outline::Part;

const CELL_OVERHEAD: usize = size_of::<String>();

struct Row {
    cells: Vec<String>,
    is_header: bool,
}

fn cells_of<'a>(row: Part<'a>) -> impl Iterator<Item = Part<'a>> {
    row.children().filter(|cell| matches!(cell.name(), "td" | "th"))
}

pub fn table(table: Part) -> Option<Table> {
    let mut rows = Vec::new();
    for name in ["thead", "tbody", "tfoot"] {
        for section in table.children().filter(|section| section.name() == name) {
            rows.extend(lay_out(section));
        }
    }
    let width = rows.iter().map(|row| row.cells.len()).max().filter(|width| *width > 0)?;
    for row in &mut rows {
        if table.may_grow((width - row.cells.len()) * CELL_OVERHEAD) {
            row.cells.resize(width, String::new());
        }
    }
    let body = rows.split_off(rows.iter().take_while(|row| row.is_header).count());
    let header = |column: usize| {
        let mut names: Vec<_> =
            rows.iter().filter_map(|row| row.cells.get(column)).filter(|name| !name.is_empty()).cloned().collect();
        names.dedup();
        names.join(" / ")
    };
    Some(Table {
        caption: table.children().find(|child| child.name() == "caption").map(Part::text).unwrap_or_default(),
        headers: (0..rows.iter().map(|row| row.cells.len()).max().unwrap_or_default()).map(header).collect(),
        rows: body.into_iter().map(|row| row.cells).collect(),
    })
}

/// A row span ends with its section.
fn lay_out(section: Part) -> Vec<Row> {
    let rows: Vec<_> = section.children().filter(|row| row.name() == "tr").collect();
    let mut grid: Vec<Vec<Option<String>>> = vec![Vec::new(); rows.len()];
    for (top, row) in rows.iter().enumerate() {
        let mut left = 0;
        for cell in cells_of(*row) {
            while grid[top].get(left).is_some_and(Option::is_some) {
                left += 1;
            }
            let span = |name| cell.attr(name).and_then(|span| span.trim().parse::<usize>().ok()).unwrap_or(1);
            let below = rows.len() - top;
            let mut size =
                (span("colspan").clamp(1, 1000), if span("rowspan") == 0 { below } else { span("rowspan").min(below) });
            let text = cell.shown_text();
            if !cell
                .may_grow((size.0 * size.1 - 1) * (text.len() + CELL_OVERHEAD) + (size.1 - 1) * left * CELL_OVERHEAD)
            {
                size = (1, 1);
            }
            for line in &mut grid[top..top + size.1] {
                line.resize(line.len().max(left + size.0), None);
                line[left..left + size.0].fill(Some(text.clone()));
            }
            left += size.0;
        }
    }
    let row = |(row, line): (&Part, Vec<Option<String>>)| {
        let names_columns = cells_of(*row).any(|cell| cell.name() == "th" && cell.attr("scope") != Some("row"))
            && cells_of(*row)
                .enumerate()
                .all(|(index, cell)| cell.name() == "th" || index == 0 && cell.span().trim().is_empty());
        Row {
            cells: line.into_iter().map(Option::unwrap_or_default).collect(),
            is_header: section.name() == "thead" || names_columns,
        }
    };
    rows.iter().zip(grid).map(row).filter(|row| !row.cells.is_empty()).collect()
}

/// As opposed to one that lays out a page.
pub fn is_data_table(table: Part) -> bool {
    let holds_the_page = |cell: Part| 2 * cell.span().len() > table.span().len() && cell.named("p").nth(1).is_some();
    table.attr("role") != Some("presentation")
        && table.named("tr").nth(1).is_some()
        && table.subtree().skip(1).all(|part| !matches!(part.name(), "table" | "pre" | "h1" | "h2" | "h3" | "form"))
        && (table.named("th").next().is_some() || !table.named("td").any(holds_the_page))
}
