//! From text and `--set` options to an [`Input`].

use std::path::{Path, PathBuf};

use super::Input;
use super::table::Keys;
use crate::error::{Error, Result};

/// Real inputs have a few kilobytes.
const LONGEST: u64 = 1 << 20;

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
        keys.normalize(folder)?;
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
}
