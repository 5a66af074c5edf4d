//! An input as tables of keys, which `--set` can change.

use std::path::Path;

use toml::{Table, Value};

use super::BUILTIN;
use crate::error::{Error, Result};

/// Keys whose value is one of a few words, in any letter case.
const CHOICES: [&str; 12] = [
    "ladder.rungs",
    "bridge.steps",
    "bridge.protocol",
    "run.save_format",
    "lattice.boundary",
    "lattice.defect_shape",
    "sampler.kind",
    "bridge.kind",
    "bridge.layer",
    "measure.flow_time",
    "measure.rungs",
    "run.precision",
];

/// Keys that name a file, unless they hold one of a few words.
const PATHS: [&str; 3] = ["bridge.model", "train.from", "run.start"];

/// The tables of an input, with keys named `table.key`.
#[derive(Clone)]
pub(super) struct Keys(pub(super) Table);

impl Keys {
    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        match key.split_once('.') {
            Some((table, key)) => self.0.get(table)?.get(key),
            None => self
                .0
                .get(key)
                .filter(|table| table.as_table().is_none_or(|table| !table.is_empty())),
        }
    }

    pub(super) fn word(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<Value> {
        match key.split_once('.') {
            Some((table, key)) => self.0.get_mut(table)?.as_table_mut()?.remove(key),
            None => self.0.remove(key),
        }
    }

    /// Sets a key, with a choice in lower case and a path made absolute from `folder`. An empty
    /// text removes the key.
    pub(super) fn set(&mut self, key: &str, mut value: Value, folder: &Path) -> Option<()> {
        if let Value::String(text) = &mut value {
            let lower = text.to_lowercase();
            if text.is_empty() {
                self.remove(key);
                return Some(());
            } else if CHOICES.contains(&key)
                || key == "run.start" && ["cold", "hot"].contains(&&*lower)
            {
                *text = lower;
            } else if PATHS.contains(&key) && !text.starts_with(BUILTIN) {
                *text = std::path::absolute(folder.join(&text)).ok()?.to_str()?.to_owned();
            }
        }
        let (table, key) = key.split_once('.')?;
        self.0
            .entry(table)
            .or_insert_with(|| Table::new().into())
            .as_table_mut()?
            .insert(key.to_owned(), value);
        Some(())
    }

    /// Sets every choice and path of a file in `folder` anew.
    pub(super) fn normalize(&mut self, folder: &Path) -> Result<()> {
        for key in CHOICES.into_iter().chain(PATHS) {
            if let Some(value) = self.get(key).cloned() {
                self.set(key, value, folder)
                    .ok_or_else(|| Error::Input(format!("{key}: the path is not valid Unicode")))?;
            }
        }
        Ok(())
    }

    /// Applies `table.key=value`, and drops the keys that it leaves without effect.
    pub(super) fn apply(&mut self, option: &str) -> Result<()> {
        let bad = || Error::Input(format!("--set {option}: write it as table.key=value"));
        let (key, text) = option.split_once('=').ok_or_else(bad)?;
        // A shell removes the quotes of a word, so what is not TOML is taken as text, and so is a
        // path that looks like a number.
        let (key, text) = (key.trim(), text.trim());
        let is_path = key == "run.output" || PATHS.contains(&key);
        let value = text
            .parse()
            .ok()
            .filter(|value: &Value| !is_path || value.is_str())
            .unwrap_or_else(|| text.into());
        let idle_before = self.expanded().idle();
        self.set(key, value, Path::new(".")).ok_or_else(bad)?;
        for (idle, _) in
            self.expanded().idle().into_iter().filter(|rule| !idle_before.contains(rule))
        {
            let target =
                self.get("ladder.beta").and_then(|ladder| ladder.as_array()?.last().cloned());
            if let (Some(target), "ladder") = (target, idle) {
                self.set("lattice.beta", target, Path::new("."));
            }
            if !key.starts_with(idle) {
                self.remove(idle);
            }
        }
        Ok(())
    }

    pub(super) fn flattened(&self) -> impl Iterator<Item = String> {
        let tables = self.0.iter().filter_map(|(name, table)| Some((name, table.as_table()?)));
        tables.flat_map(|(name, table)| table.keys().map(move |key| format!("{name}.{key}")))
    }
}
