//! A summary as a short text for the terminal.

use std::fmt::{self, Display, Formatter};

use super::{Estimate, Summary};

/// A heading, and an entry for each row where there is one.
type Column = (&'static str, Vec<Option<String>>);

fn column<R, X: Display>(
    heading: &'static str,
    rows: &[R],
    entry: impl Fn(&R) -> Option<X>,
) -> Column {
    (heading, rows.iter().map(|row| entry(row).map(|value| value.to_string())).collect())
}

/// Writes the columns that have any entry, after one that numbers the rows.
fn write_table(
    formatter: &mut Formatter<'_>,
    name: &'static str,
    mut columns: Vec<Column>,
) -> fmt::Result {
    let rows = columns[0].1.len();
    columns.insert(0, (name, (0..rows).map(|row| Some(row.to_string())).collect()));
    columns.retain(|(_, entries)| entries.iter().any(Option::is_some));
    for row in (0..=rows).filter(|_| rows > 0) {
        let cell = |(heading, entries): &Column| {
            let width = entries.iter().flatten().map(String::len).fold(heading.len(), usize::max);
            let text =
                row.checked_sub(1).map_or(*heading, |row| entries[row].as_deref().unwrap_or("-"));
            format!("{text:width$}")
        };
        writeln!(
            formatter,
            "{}",
            columns.iter().map(cell).collect::<Vec<_>>().join("  ").trim_end()
        )?;
    }
    Ok(())
}

fn tau_int(estimate: Option<Estimate>) -> Option<Estimate> {
    let chain = estimate?.chain?;
    Some(Estimate { mean: chain.tau_int, error: chain.tau_int_error, chain: Some(chain) })
}

impl Display for Summary {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (rungs, bridges) = (&self.rungs, &self.bridges);
        let of_rungs = vec![
            column("beta", rungs, |rung| Some(rung.beta)),
            column("defect_beta", rungs, |rung| rung.defect_beta),
            column("plaquette", rungs, |rung| rung.plaquette),
            column("t0", rungs, |rung| rung.t0),
            column("Q", rungs, |rung| rung.q),
            column("Q^2", rungs, |rung| rung.q2),
            column("tau_int(Q)", rungs, |rung| tau_int(rung.q)),
        ];
        write_table(formatter, "rung", of_rungs)?;
        let of_bridges = vec![
            column("attempts", bridges, |bridge| Some(bridge.attempts)),
            column("work", bridges, |bridge| bridge.work),
            column("variance", bridges, |bridge| bridge.work_variance),
            column("acceptance", bridges, |bridge| bridge.acceptance),
            column("delta_f", bridges, |bridge| bridge.delta_f),
            column("ess", bridges, |bridge| bridge.ess),
        ];
        write_table(formatter, "bridge", of_bridges)?;
        let facts = &self.facts;
        writeln!(
            formatter,
            "{} steps, {:.0} core-seconds, fingerprint {}",
            facts.steps, facts.core_seconds.total, facts.fingerprint
        )?;
        if let Some(cost) = self.cost_per_sample {
            writeln!(formatter, "core-seconds per independent sample of Q^2: {cost}")?;
        }
        write!(
            formatter,
            "? marks an error that cannot be trusted: the history is frozen or too short"
        )?;
        self.warnings.iter().try_for_each(|warning| write!(formatter, "\nwarning: {warning}"))
    }
}
