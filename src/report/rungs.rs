//! The results on one rung, and the doubts about them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::averages::Averages;
use super::charge::Charge;
use super::estimate::{Estimate, combine, map};
use super::scale::{self, Scales};
use crate::lattice::volume;
use crate::sampler::tables;
use crate::stats::Observable;

/// The results on one rung.
#[derive(Debug, Serialize)]
pub struct RungSummary {
    /// The coupling, if it is known.
    pub beta: Option<f64>,
    /// The coupling on the defect, with a defect ladder.
    pub defect_beta: Option<f64>,
    /// The mean plaquette.
    pub plaquette: Option<Estimate>,
    /// The same in the planes of space.
    pub spatial_plaquette: Option<Estimate>,
    /// The same in the planes with time.
    pub temporal_plaquette: Option<Estimate>,
    /// The same on the defect.
    pub defect_plaquette: Option<Estimate>,
    /// `<|P|>`, with `P` the Polyakov loop averaged over space.
    pub polyakov: Option<Estimate>,
    /// The spatial volume times the variance of `|P|`.
    pub polyakov_susceptibility: Option<Estimate>,
    /// `W(R, T)` at `[T - 1][R - 1]`.
    pub wilson_loops: Option<Vec<Vec<Estimate>>>,
    /// The user's own observables.
    pub custom: Option<BTreeMap<String, Estimate>>,
    /// The scales of the Wilson flow.
    #[serde(flatten)]
    pub scales: Scales,
    /// The topological charge.
    #[serde(flatten)]
    pub charge: Option<Charge>,
    /// The plaquette, `<Q^2>` and `t0`, each with whether it is trusted, for differences of rungs.
    #[serde(skip)]
    pub(super) compared: [Option<(Observable, bool)>; 3],
    /// Whether nothing speaks against all its errors.
    #[serde(skip)]
    pub(super) trusted: bool,
}

impl RungSummary {
    pub(super) fn new(mut averages: Averages<'_>, warn: &mut dyn FnMut(String)) -> Self {
        let (method, measurement) = (averages.method, &averages.method.measurement);
        let plaquette =
            averages.measured(tables::PLAQUETTE, &[]).map(|samples| averages.mean(samples));
        let curve = scale::curve(&averages, tables::ENERGY);
        let t0 = curve.as_ref().and_then(|curve| scale::crossing(&measurement.times, curve));
        if let Some(curve) = curve.as_ref().filter(|curve| curve.len() > 1 && t0.is_none()) {
            // Only gauge files have no finite coupling.
            let key = match (method.rungs[0].beta.is_finite(), measurement.charge_at_t0) {
                (false, _) => "--flow-time",
                (true, false) => "measure.flow_time",
                (true, true) => "measure.flow_end",
            };
            warn(scale::advice(&measurement.times, curve, key));
        }
        let witnesses = [
            ("the plaquette", plaquette.as_ref()),
            ("the flowed energy", curve.as_ref().and_then(|curve| curve.last())),
        ];
        if let Some(doubt) =
            witnesses.into_iter().find_map(|(name, observable)| doubt(&averages, name, observable?))
        {
            averages.trusted = false;
            warn(doubt);
        }

        let time = t0
            .as_ref()
            .filter(|_| measurement.charge_at_t0)
            .map(|t0| t0.value)
            .or(measurement.times.last().copied());
        let mut charge = time.and_then(|time| Charge::new(&averages, time, t0.as_ref()));
        if let Some(found) = &charge {
            if found.frozen {
                warn(format!(
                    "round(Q) changed {} times, so the charge is frozen or the run too short",
                    found.q_changes
                ));
            } else if averages.works.is_none()
                && found
                    .moments
                    .0
                    .iter()
                    .any(|moment| averages.in_streams(moment).streams_disagree())
            {
                warn("the streams disagree on the charge, which is partly frozen".into());
                averages.trusted = false;
                charge = Charge::new(&averages, found.flow_time, t0.as_ref());
            }
        }

        let mean_of = |name: &str| averages.estimate_mean(averages.measured(name, &[]));
        let wilson_loop =
            |t, r| averages.estimate_mean(averages.measured(tables::WILSON_LOOPS, &[t, r]));
        let sides = 0..measurement.wilson_loops;
        let custom = averages.series.names().filter_map(|name| {
            Some((name.strip_prefix(tables::CUSTOM)?.to_owned(), mean_of(name)?))
        });
        let [polyakov, polyakov_susceptibility] =
            polyakov(&averages).map_or([None; 2], |both| both.map(|one| averages.estimate(&one)));
        let rung = method.rungs[averages.rung];
        let summary = Self {
            beta: Some(rung.beta).filter(|beta| beta.is_finite()),
            defect_beta: (method.theory.defect_size > 0).then_some(rung.defect_beta),
            plaquette: plaquette.as_ref().and_then(|plaquette| averages.estimate(plaquette)),
            spatial_plaquette: mean_of(tables::SPATIAL_PLAQUETTE),
            temporal_plaquette: mean_of(tables::TEMPORAL_PLAQUETTE),
            defect_plaquette: mean_of(tables::DEFECT_PLAQUETTE),
            polyakov,
            polyakov_susceptibility,
            wilson_loops: sides
                .clone()
                .map(|t| sides.clone().map(|r| wilson_loop(t, r)).collect())
                .collect::<Option<_>>()
                .filter(|_| !sides.is_empty()),
            custom: Some(custom.collect::<BTreeMap<_, _>>()).filter(|custom| !custom.is_empty()),
            scales: curve
                .map(|curve| Scales::new(&averages, &curve, t0.as_ref()))
                .unwrap_or_default(),
            compared: [
                plaquette.map(|plaquette| (plaquette, averages.trusted)),
                charge.as_ref().map(|charge| {
                    (charge.moments.0[1].clone(), averages.trusted && !charge.frozen)
                }),
                t0.map(|t0| (t0, averages.trusted)),
            ],
            charge,
            trusted: averages.trusted,
        };
        if let Some(names) = summary.too_short().filter(|_| averages.trusted) {
            warn(format!("the history is too short for the error of {names}; it needs 50 tau_int"));
        }
        summary
    }

    /// The main results whose errors are in doubt, though the charge may not be frozen.
    fn too_short(&self) -> Option<String> {
        let charge = self.charge.as_ref().filter(|charge| !charge.frozen);
        let results = [
            ("the plaquette", self.plaquette),
            ("t0", self.scales.t0),
            ("Q", charge.and_then(|charge| charge.q)),
            ("Q^2", charge.and_then(|charge| charge.q2)),
        ];
        let doubtful = results
            .into_iter()
            .filter(|(_, result)| result.is_some_and(|result| !result.is_reliable()));
        Some(doubtful.map(|(name, _)| name).collect::<Vec<_>>().join(", "))
            .filter(|names| !names.is_empty())
    }
}

/// Why the samples of an observable do not look like equilibrium, if they do not. Weighted samples
/// have tails too long for these tests, which their chain has had on the first rung.
fn doubt(averages: &Averages<'_>, name: &str, observable: &Observable) -> Option<String> {
    let observable = averages.works.is_none().then(|| averages.in_streams(observable))?;
    let drift = observable.drift().map(|samples| {
        let steps = samples as f64 * averages.series.spacing;
        format!("{name} drifts in the first {steps} steps; drop them with lqflow analyze --discard, or raise run.thermalize")
    });
    drift.or_else(|| {
        observable.streams_disagree().then(|| format!("the streams disagree on {name}"))
    })
}

/// `<|P|>` and its susceptibility.
fn polyakov(averages: &Averages<'_>) -> Option<[Observable; 2]> {
    let [re, im] = tables::POLYAKOV.map(|name| averages.measured(name, &[]));
    let squares = combine([re?, im?].map(|part| (1.0, map(&part, |x| x * x))));
    let (modulus, square) = (averages.mean(map(&squares, f64::sqrt)), averages.mean(squares));
    let size = averages.method.theory.size;
    let sites = (volume(size) / size[3]) as f64;
    let value = sites * (square.value - modulus.value.powi(2));
    let susceptibility =
        Observable::derived(value, &[(sites, &square), (-2.0 * sites * modulus.value, &modulus)]);
    Some([modulus, susceptibility])
}
