//! `report.html`: one file, with no scripts and nothing to fetch. The template escapes all text.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::Chart;
use super::{Grid, Summary, comparison};
use crate::io::History;
use crate::sampler::Method;

const STYLE: &str = "body{font:15px/1.45 system-ui,sans-serif;color:#222;background:#fff;max-width:1600px;margin:1.5em auto;padding:0 1em}\
    h1{overflow-wrap:anywhere}table{border-collapse:collapse;margin:1em 0;font-variant-numeric:tabular-nums;display:block;overflow-x:auto}\
    th,td{padding:.25em .9em;text-align:left;border-bottom:1px solid #ddd;white-space:nowrap}\
    figure{display:inline-block;margin:.5em 0;max-width:100%}figcaption{font-weight:600;padding-left:1em}svg{max-width:100%;height:auto}\
    .warning{background:#fff3d6;border-left:4px solid #e69f00;padding:.4em .8em;margin:.4em 0}pre{background:#f5f5f5;padding:1em;overflow-x:auto}";

/// What the report of a run is made from.
pub struct Page<'a> {
    /// Its heading.
    pub title: &'a str,
    /// The results.
    pub summary: &'a Summary,
    /// What was sampled.
    pub method: &'a Method,
    /// The histories of its jobs.
    pub histories: &'a [History],
    /// The curves of the training of its model.
    pub curves: &'a History,
    /// The text of its input.
    pub input: &'a str,
}

fn document(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string()
}

fn table(Grid(rows): &Grid) -> Markup {
    html! {
        @if let Some((headings, rows)) = rows.split_first() {
            table {
                tr { @for heading in headings { th { (heading) } } }
                @for row in rows { tr { @for cell in row { td { (cell) } } } }
            }
        }
    }
}

fn section(heading: &str, charts: &[Chart]) -> Markup {
    let drawn: Vec<_> =
        charts.iter().filter_map(|chart| Some((&chart.title, chart.svg()?))).collect();
    html! {
        @if !drawn.is_empty() { h2 { (heading) } }
        @for (title, svg) in drawn { figure { figcaption { (title) } (PreEscaped(svg)) } }
    }
}

impl Page<'_> {
    /// The whole file.
    pub fn html(&self) -> String {
        let summary = self.summary;
        let body = html! {
            @for warning in &summary.warnings { p.warning { (warning) } }
            h2 { "Results" }
            @for grid in summary.main_grids().iter().chain(&summary.further_grids()) { (table(grid)) }
            p {
                @for note in summary.notes() { (note) br; }
                "lqflow " (summary.version)
                @if let Some(model) = &summary.facts.model { ", model " (model) }
            }
            (section("Topological charge", &self.topology()))
            (section("Other observables", &self.observables()))
            (section("Bridges", &self.bridges()))
            (section("Cost and training", &self.costs()))
            h2 { "Input" }
            pre { (self.input) }
        };
        document(self.title, &body)
    }
}

/// A report that compares the cost per sample of runs, given by name.
pub fn comparison_page(runs: &[(String, Summary)]) -> String {
    let bar = |(number, (_, summary)): (usize, &(String, Summary))| {
        summary.cost_per_sample.map(|cost| (format!("run {}", number + 1), cost.mean, cost.error))
    };
    let chart = Chart::new(
        "Cost per independent sample of Q^2, in the order of the table",
        ["", "core-seconds"],
    )
    .bars(runs.iter().enumerate().filter_map(bar));
    let body = html! {
        @for (name, summary) in runs { @for warning in &summary.warnings { p.warning { (name) ": " (warning) } } }
        (table(&comparison(runs)))
        (section("Cost", &[chart]))
    };
    document("Comparison of runs", &body)
}
