//! The rows of `status`, as a table and as JSON.

use super::row::Row;
use crate::engine::report::Listing;
use crate::engine::wording::reword;
use crate::state::CordonOwner;
use crate::text;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use std::fmt::Write;

const HEADINGS: [&str; 6] = ["NAME", "STATE", "AGE", "TURN", "CORDON", "REASON"];

pub fn listing(rows: &[Row]) -> Listing {
    Listing {
        text: if rows.is_empty() { String::new() } else { table(rows) },
        nodes: rows.iter().filter_map(|row| to_raw_value(&object(row)).ok()).collect(),
    }
}

fn cordon(row: &Row) -> &'static str {
    match row.cordon {
        None => "none",
        Some(_) if row.holds_turn.is_none() => "unknown",
        Some(CordonOwner::Us) => "node-gate",
        Some(CordonOwner::SomebodyElse) => "other",
    }
}

fn object(row: &Row) -> Value {
    json!({
        "name": row.name,
        "state": row.phase.word(),
        "since": row.since.as_ref().map(|(time, _)| time),
        "stuck": row.is_stuck,
        "turn": row.holds_turn,
        "cordon": cordon(row),
        "reason": row.reason,
        "next_step": reword(&row.next_step),
    })
}

fn cells(row: &Row) -> [String; 6] {
    let turn = match row.holds_turn {
        Some(true) => "yes",
        Some(false) => "no",
        None => "unknown",
    };
    [
        row.name.clone(),
        row.phase.word().into(),
        row.since.as_ref().map_or("unknown".into(), |(_, age)| text::span(*age)),
        turn.into(),
        cordon(row).into(),
        row.reason.clone(),
    ]
}

/// The next steps stand below the table, where a command in them can be copied whole.
fn table(rows: &[Row]) -> String {
    let mut lines = vec![HEADINGS.map(str::to_owned)];
    lines.extend(rows.iter().map(cells));
    let mut widths = [0; 6];
    for line in &lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut out = String::new();
    for [columns @ .., reason] in &lines {
        for (cell, width) in columns.iter().zip(widths) {
            let _ = write!(out, "{cell:<width$}   ");
        }
        let _ = writeln!(out, "{reason}");
    }
    out.push('\n');
    for row in rows {
        let _ = writeln!(out, "next for {}: {}", row.name, reword(&row.next_step));
    }
    out
}
