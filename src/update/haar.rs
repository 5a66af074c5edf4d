//! Fields drawn from the Haar measure.

use crate::lattice::{Address, LinkRandom, Links, Site, SiteKernel, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::Su3;

/// Draws every link independently and uniformly from SU(3).
pub fn randomize<T: Real>(links: &mut Links<T>, address: Address) {
    let lattice = links.lattice().clone();
    let random = LinkRandom::new(&lattice, address);
    lattice.visit(lattice.blocks(), &Haar { links: links.writer(), random });
    links.renew_ghosts(0..4);
}

struct Haar<'a, T> {
    links: Writer<'a, T, 12>,
    random: LinkRandom,
}

impl<T: Real> SiteKernel<T> for Haar<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
        for mu in 0..4 {
            let uniforms = self.random.uniforms::<V>(site, mu, 0);
            let mut reals = [V::zero(); 12];
            for k in 0..6 {
                (reals[2 * k], reals[2 * k + 1]) =
                    LinkRandom::gaussians(uniforms[2 * k], uniforms[2 * k + 1]);
            }
            // Twice, since nearly parallel rows lose digits the first time.
            let link = Su3::from_reals(&reals).orthonormalized().orthonormalized();
            self.links.set(site, mu, &link.to_reals());
        }
        []
    }
}
