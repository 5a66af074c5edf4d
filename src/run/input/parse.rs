//! From text and `--set` options to an [`Input`], and back to text.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{BUILTIN, HEADER, Input};
use crate::error::{Error, Result};

/// Real inputs have a few kilobytes.
const LONGEST: u64 = 1 << 20;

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

/// Keys, and whole tables, that may change when a run resumes. A model is compared by its hash.
const FREE: [&str; 9] = [
    "run.save_every",
    "run.save_format",
    "run.steps",
    "run.output",
    "run.checkpoint_every",
    "run.walltime",
    "parallel",
    "bridge.model",
    "train",
];

/// The tables of an input, with keys named `table.key`.
#[derive(Clone)]
pub(super) struct Keys(Table);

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

    fn remove(&mut self, key: &str) -> Option<Value> {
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

    /// Applies `table.key=value`, and drops the keys that it leaves without effect.
    fn apply(&mut self, option: &str) -> Result<()> {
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

    fn flattened(&self) -> impl Iterator<Item = String> {
        let tables = self.0.iter().filter_map(|(name, table)| Some((name, table.as_table()?)));
        tables.flat_map(|(name, table)| table.keys().map(move |key| format!("{name}.{key}")))
    }
}

/// Adds the nearest right word to serde's "unknown field `x`, expected one of `a`, `b`".
fn with_suggestion(message: &str) -> String {
    let mut words = message.split('`').skip(1).step_by(2);
    let nearest = words.next().filter(|_| message.starts_with("unknown")).and_then(|wrong| {
        let scored = words.map(|word| (strsim::jaro_winkler(&wrong.to_lowercase(), word), word));
        scored.filter(|&(score, _)| score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0))
    });
    let message =
        message.replace("unknown field", "unknown key").replace("missing field", "missing key");
    let message = message
        .replace("unknown variant", "unknown choice")
        .replace("expected usize", "expected a whole number");
    let message = message
        .replace("expected u64", "expected a whole number")
        .replace("expected u32", "expected a whole number");
    let message = message.replace("expected f64", "expected a number");
    nearest.map_or(message.clone(), |(_, word)| format!("{message}; did you mean `{word}`?"))
}

/// The line on which `key`, or its table, is named in `text`.
fn line_of(text: &str, key: &str) -> Option<usize> {
    let tables = toml::de::DeTable::parse(text).ok()?.into_inner();
    let (table, key) = key.split_once('.').map_or((key, None), |(table, key)| (table, Some(key)));
    let (name, keys) = tables.get_key_value(table)?;
    let name =
        key.map_or(Some(name), |key| Some(keys.get_ref().as_table()?.get_key_value(key)?.0))?;
    Some(text[..name.span().start].matches('\n').count() + 1)
}

impl Input {
    /// Reads the file at `path`, applies the `--set` options and checks the result.
    pub fn read(path: &Path, options: &[String]) -> Result<Self> {
        let named =
            |cause: &dyn std::fmt::Display| Error::Input(format!("{}: {cause}", path.display()));
        let text = std::fs::File::open(path)
            .and_then(|file| std::io::read_to_string(std::io::Read::take(file, LONGEST + 1)));
        let text = text.map_err(|cause| named(&cause))?;
        if text.len() as u64 > LONGEST {
            return Err(named(&"an input file can have at most 1 MB"));
        }
        let mut input = Self::parse(&text, path.parent().unwrap_or(path), options)
            .map_err(|cause| named(&cause))?;
        if input.run.output.as_os_str().is_empty() {
            input.run.output = PathBuf::from("runs").join(path.file_stem().unwrap_or_default());
        }
        input.run.output = std::path::absolute(&input.run.output).map_err(|cause| named(&cause))?;
        Ok(input)
    }

    /// The same for the `text` of a file in `folder`.
    pub fn parse(text: &str, folder: &Path, options: &[String]) -> Result<Self> {
        Self::from_text(text, folder, options).map_err(|error| {
            let message = error.to_string();
            let key = message
                .split(':')
                .next()
                .filter(|key| !options.iter().any(|option| option.starts_with(key)));
            key.and_then(|key| line_of(text, key))
                .map_or(error, |line| Error::Input(format!("line {line}: {message}")))
        })
    }

    fn from_text(text: &str, folder: &Path, options: &[String]) -> Result<Self> {
        let mut keys =
            Keys(text.parse().map_err(|cause: toml::de::Error| {
                Error::Input(cause.to_string().trim_end().into())
            })?);
        for key in CHOICES.into_iter().chain(PATHS) {
            if let Some(value) = keys.get(key).cloned() {
                keys.set(key, value, folder)
                    .ok_or_else(|| Error::Input(format!("{key}: the path is not valid Unicode")))?;
            }
        }
        options.iter().try_for_each(|option| keys.apply(option))?;
        let keys = keys.expanded();
        let input: Self = serde_path_to_error::deserialize(keys.0.clone()).map_err(|error| {
            let (key, message) =
                (error.path().to_string(), with_suggestion(error.inner().message()));
            Error::Input(if key == "." { message } else { format!("{key}: {message}") })
        })?;
        if let Some((key, reason)) =
            keys.idle().into_iter().find(|(key, _)| keys.get(key).is_some())
        {
            return Err(Error::Input(format!(
                "{key}: it would have no effect, since {reason}; remove it or change that"
            )));
        }
        input.check()?;
        Ok(input)
    }

    /// Every key that is set and applies, as a file that runs as it is.
    pub(in crate::run) fn resolved(&self) -> Result<String> {
        let table = Table::try_from(self);
        let mut keys = Keys(table.map_err(|cause| Error::Input(format!("run.output: {cause}")))?);
        keys.idle().into_iter().for_each(|(key, _)| drop(keys.remove(key)));
        keys.0.retain(|_, table| table.as_table().is_some_and(|table| !table.is_empty()));
        Ok(format!("{HEADER}\n{}", keys.0))
    }

    /// What differs between two resolved inputs, other than what may change on a resume and the keys `also`.
    pub(in crate::run) fn differences(before: &str, now: &str, also: &[&str]) -> Vec<String> {
        let [before, now] = [before, now].map(|text| {
            // An earlier release has not written the keys that came after it.
            let complete = Self::parse(text, Path::new("."), &[])
                .and_then(|input| input.explicit(None).resolved());
            let mut keys = Keys(complete.as_deref().unwrap_or(text).parse().unwrap_or_default());
            FREE.iter().chain(also).for_each(|key| drop(keys.remove(key)));
            keys
        });
        let all: std::collections::BTreeSet<String> =
            before.flattened().chain(now.flattened()).collect();
        let show = |keys: &Keys, key: &str| keys.get(key).map_or("absent".into(), Value::to_string);
        let changed = all.iter().filter(|key| before.get(key) != now.get(key));
        changed
            .map(|key| format!("{key} was {} and is now {}", show(&before, key), show(&now, key)))
            .collect()
    }
}
