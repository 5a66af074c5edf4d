//! Which keys the choices of an input leave without effect.

use super::parse::Keys;

impl Keys {
    /// Those keys and tables, present or not, each with the reason.
    pub(super) fn idle(&self) -> Vec<(&'static str, &'static str)> {
        let sampler = self.word("sampler.kind").unwrap_or(if self.get("ladder").is_some() {
            "exchange"
        } else {
            "chain"
        });
        let bridge = self.word("bridge.kind").unwrap_or("none");
        let flow_time = self
            .get("measure.flow_time")
            .and_then(|time| time.as_float().or(time.as_integer().map(|time| time as f64)));
        let (chain, defect) = (sampler == "chain", self.get("ladder.defect_beta").is_some());
        let layers = [
            "bridge.layer",
            "bridge.passes",
            "bridge.smearing",
            "bridge.mask",
            "bridge.model",
            "train",
        ];
        let rules: [(bool, &[&str], &str); 13] = [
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
            (["none", "anneal"].contains(&bridge), &layers, "this bridge.kind has no layers"),
            (
                ["none", "flow"].contains(&bridge),
                &["bridge.steps", "bridge.protocol"],
                "this bridge.kind has no updates",
            ),
            (bridge == "none", &["bridge.patch"], "bridge.kind is \"none\""),
            (bridge != "snf", &["train.steps", "train.knots"], "bridge.kind is not \"snf\""),
            (
                chain || !defect,
                &["lattice.defect_size", "bridge.patch"],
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
