//! The weights of a layer: what each multiplies, and its column in the row of a site.

use super::architecture::Shape;
use super::staples::Term;

/// What a weight multiplies. `p` and `q` count passes, or the smeared fields `V_p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// A term of the staples in pass `p`, down or up.
    Pass(usize, Term),
    /// A term of the staples of `V_p`, in the linear term. Those of `V_0` are varied along `Z_1`.
    Linear(usize, Term),
    /// A staple of `V_p`, in the sum `C_p` that the nonlinear terms are made of.
    Feature(usize),
    /// The cofactors of `C_p`.
    Cofactor(usize),
    /// `C_p C_p^dagger C_p`.
    Cube(usize),
    /// `C_q |C_p|^2 / 3`.
    Norm(usize, usize),
    /// `C_q Re tr(C_p U^dagger) / 3`.
    RealTrace(usize, usize),
    /// `C_q i Im tr(C_p U^dagger) / 3`.
    ImaginaryTrace(usize, usize),
}

impl Role {
    /// Whether it has a weight for each of the six sides, rather than one.
    pub(super) fn has_sides(self) -> bool {
        match self {
            Self::Pass(_, term) | Self::Linear(_, term) => term != Term::Own,
            _ => matches!(self, Self::Feature(_)),
        }
    }

    /// Whether the generator is linear in it. These start at zero, where the flow is the identity.
    pub(super) fn is_amplitude(self) -> bool {
        !matches!(self, Self::Pass(..) | Self::Feature(_))
    }

    /// The starting value of its parameter, and the weight that a parameter of 1 gives, in a layer
    /// with `smearing` passes down.
    pub(super) fn start_and_unit(self, smearing: usize) -> (f64, f64) {
        match self {
            Self::Pass(p, Term::Plain) if p < smearing => (1.0, 0.3),
            Self::Pass(p, Term::Plain) if p == smearing => (1.0, 1.0),
            Self::Pass(_, Term::Plain) => (0.0, 0.2),
            Self::Pass(_, Term::Middle | Term::Outer) => (1.0, 0.12),
            Self::Pass(_, Term::Own) => (1.0, 0.4),
            Self::Feature(_) => (1.0, 0.2),
            Self::Linear(_, Term::Plain) => (0.0, 1.0),
            _ => (0.0, 2.0),
        }
    }
}

impl Shape {
    /// The number of smeared fields, and of those that have nonlinear terms.
    #[inline(always)]
    pub(super) fn depths(&self) -> (usize, usize) {
        (self.smearing + 1, if self.nonlinear { self.smearing + 1 } else { 0 })
    }

    /// Whether pass number `pass` has a second field. The linear term counts as the last pass.
    #[inline(always)]
    pub(super) fn is_varied(&self, pass: usize) -> bool {
        pass > self.smearing
    }

    /// The column of a weight in the layer's table. `direction` is that of the link that a pass is
    /// making. A staple's `side` is to be added.
    #[inline(always)]
    pub(super) fn column(&self, role: Role, direction: usize) -> usize {
        let (fields, features) = self.depths();
        let width = |pass: usize| Term::width(self.is_varied(pass));
        let before = |pass: usize| {
            let plain = pass.min(fields);
            4 * (plain * Term::width(false) + (pass - plain) * Term::width(true))
        };
        let linear = before(2 * self.smearing);
        let smeared = linear + width(2 * self.smearing);
        let nonlinear = smeared + 6 * (self.smearing + features);
        let pair = |table: usize, p: usize, q: usize| {
            nonlinear + (2 + table * features + p) * features + q
        };
        match role {
            Role::Pass(p, term) => before(p) + direction * width(p) + term.column(),
            Role::Linear(0, term) => linear + term.column(),
            Role::Linear(p, _) => smeared + 6 * (p - 1),
            Role::Feature(p) => smeared + 6 * (self.smearing + p),
            Role::Cofactor(p) => nonlinear + p,
            Role::Cube(p) => nonlinear + features + p,
            Role::Norm(p, q) => pair(0, p, q),
            Role::RealTrace(p, q) => pair(1, p, q),
            Role::ImaginaryTrace(p, q) => pair(2, p, q),
        }
    }

    /// The roles of the weights of a link in the passes or, if not `in_pass`, of an active link. In
    /// rising order.
    pub(super) fn roles(&self, in_pass: bool) -> Vec<Role> {
        let (fields, features) = self.depths();
        let mut roles = Vec::new();
        if in_pass {
            for p in 0..2 * self.smearing {
                roles.extend(Term::all(self.is_varied(p)).iter().map(|&term| Role::Pass(p, term)));
            }
            return roles;
        }
        roles.extend(Term::all(self.smearing > 0).iter().map(|&term| Role::Linear(0, term)));
        roles.extend((1..fields).map(|p| Role::Linear(p, Term::Plain)));
        for p in 0..features {
            roles.extend([Role::Feature(p), Role::Cofactor(p), Role::Cube(p)]);
            for q in 0..features {
                roles.extend([Role::Norm(p, q), Role::RealTrace(p, q), Role::ImaginaryTrace(p, q)]);
            }
        }
        roles.sort();
        roles
    }
}
