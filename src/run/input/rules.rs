//! What the choices of an input imply: the keys that they stand for, and those that they leave
//! without effect.

use std::path::Path;

use toml::Value;

use super::table::Keys;

/// The coupling of a ball that is open. The charge moves freely there, whatever `beta` is, and
/// going lower only makes the ball dearer to close.
const OPEN_BALL: f64 = 5.6;

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64))
}

impl Keys {
    /// Whether a defect is given without a ladder, which asks for a tuned sampler.
    fn has_bare_defect(&self) -> bool {
        let has = |key| self.get(key).is_some();
        has("lattice.defect_size") && !has("ladder.beta") && !has("ladder.defect_beta")
    }

    /// The same keys, with those that a ladder or a bare defect stands for.
    pub(super) fn expanded(&self) -> Self {
        let mut keys = self.clone();
        let usual = if self.has_bare_defect() { "jarzynski" } else { "exchange" };
        let sampler = self.word("sampler.kind").unwrap_or(usual);
        if self.get("sampler.kind").is_none()
            && (self.has_bare_defect() || self.get("ladder").is_some())
        {
            keys.set("sampler.kind", sampler.into(), Path::new("."));
        }
        let bridge = self.word("bridge.kind").unwrap_or(if sampler == "jarzynski" {
            "anneal"
        } else {
            "none"
        });
        let beta = self.get("lattice.beta").filter(|beta| number(beta).is_some());
        if !self.has_bare_defect() || sampler == "chain" {
            return keys;
        }
        let open = match (self.word("lattice.defect_shape"), beta.and_then(number)) {
            (Some("ball"), Some(beta)) => OPEN_BALL.min((90.0 * beta).round() / 100.0).into(),
            _ => 0.into(),
        };
        let ladder = vec![open, beta.cloned().unwrap_or(0.into())];
        let mut implied: Vec<(&str, Value)> =
            vec![("bridge.kind", bridge.into()), ("ladder.defect_beta", ladder.into())];
        implied.extend((sampler == "exchange").then(|| ("sampler.translate", true.into())));
        match (sampler, bridge) {
            (_, "anneal") => implied
                .extend([("bridge.steps", "auto".into()), ("bridge.protocol", "optimal".into())]),
            ("exchange", "none") => implied.extend([
                ("ladder.rungs", "auto".into()),
                ("sampler.every", 1.into()),
                ("sampler.rounds", 4.into()),
                ("sampler.local", 9.into()),
            ]),
            _ => (),
        }
        for (key, value) in implied.into_iter().filter(|(key, _)| self.get(key).is_none()) {
            keys.set(key, value, Path::new("."));
        }
        keys
    }

    /// The keys and tables without effect, present or not, each with the reason.
    pub(super) fn idle(&self) -> Vec<(&'static str, &'static str)> {
        let sampler = self.word("sampler.kind").unwrap_or("chain");
        let bridge = self.word("bridge.kind").unwrap_or("none");
        let tuned =
            ["ladder.rungs", "bridge.steps"].iter().any(|key| self.word(key) == Some("auto"));
        let flow_time = self.get("measure.flow_time").and_then(number);
        let (chain, defect) = (sampler == "chain", self.get("ladder.defect_beta").is_some());
        let layers = [
            "bridge.layer",
            "bridge.passes",
            "bridge.smearing",
            "bridge.mask",
            "bridge.model",
            "train",
        ];
        let rules: [(bool, &[&str], &str); 17] = [
            (chain, &["ladder", "sampler.every"], "sampler.kind is \"chain\", which has no ladder"),
            (
                chain && bridge != "none",
                &["bridge", "train"],
                "sampler.kind is \"chain\", which has no bridges",
            ),
            (
                sampler != "jarzynski",
                &["sampler.population", "sampler.resample", "lattice.vacuum_size"],
                "sampler.kind is not \"jarzynski\"",
            ),
            (
                sampler != "exchange",
                &["ladder.rungs", "sampler.rounds"],
                "sampler.kind is not \"exchange\"",
            ),
            (
                sampler != "exchange" || !defect,
                &["sampler.local", "sampler.translate"],
                "there are no swaps on a defect",
            ),
            (!tuned, &["sampler.acceptance"], "neither ladder.rungs nor bridge.steps is \"auto\""),
            (
                ["flow", "snf"].contains(&bridge),
                &["ladder.rungs"],
                "a model is trained for given rungs",
            ),
            (["none", "anneal"].contains(&bridge), &layers, "this bridge.kind has no layers"),
            (
                ["none", "flow"].contains(&bridge),
                &["bridge.steps", "bridge.protocol", "bridge.antithetic"],
                "this bridge.kind has no updates",
            ),
            (bridge == "none", &["bridge.patch"], "bridge.kind is \"none\""),
            (
                bridge != "snf",
                &["bridge.gain", "train.steps", "train.knots"],
                "bridge.kind is not \"snf\"",
            ),
            (
                chain || !defect,
                &["lattice.defect_size", "lattice.defect_shape", "bridge.patch"],
                "there is no ladder.defect_beta",
            ),
            (defect, &["lattice.vacuum_size"], "the pressure needs ladder.beta"),
            (
                self.word("bridge.layer") == Some("stout"),
                &["bridge.smearing"],
                "bridge.layer is \"stout\"",
            ),
            (flow_time.is_some(), &["measure.flow_end"], "measure.flow_time is a number"),
            (
                flow_time == Some(0.0),
                &["measure.flow_step", "measure.slices"],
                "measure.flow_time is 0",
            ),
            (
                self.get("run.save_every").is_none(),
                &["run.save_format"],
                "run.save_every is not set",
            ),
        ];
        let applying = rules.into_iter().filter(|&(applies, ..)| applies);
        applying.flat_map(|(_, keys, reason)| keys.iter().map(move |&key| (key, reason))).collect()
    }
}
