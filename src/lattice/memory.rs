//! The memory of fields: whole pages, and huge ones where the system has them.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use memmap2::MmapMut;

/// Measurements and evolutions make scratch fields all the time, and fresh pages cost a small field
/// as much as a sweep. So the latest ones are kept for reuse, up to this many bytes.
const MOST_SPARE: usize = 32 << 20;

static SPARE: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

/// Bytes that start on a page. They are absent only while it is dropped.
pub(super) struct Memory(Option<MmapMut>);

impl Memory {
    pub(super) fn zeros(bytes: usize) -> Self {
        let same_size = |pages: &mut MmapMut| pages.len() == bytes;
        let reused = SPARE.lock().expect("a panic ends the job").extract_if(.., same_size).next();
        if let Some(mut pages) = reused {
            pages.fill(0);
            return Self(Some(pages));
        }
        let pages = MmapMut::map_anon(bytes)
            .unwrap_or_else(|cause| panic!("no memory for a field of {bytes} bytes: {cause}"));
        // Huge pages only save TLB misses, so a system that refuses them is no error.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Self(Some(pages))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let mut spare = SPARE.lock().expect("a panic ends the job");
        spare.extend(self.0.take_if(|pages| pages.len() <= MOST_SPARE / 2));
        while spare.iter().map(|pages| pages.len()).sum::<usize>() > MOST_SPARE {
            spare.remove(0);
        }
    }
}

impl Deref for Memory {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl DerefMut for Memory {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.as_deref_mut().unwrap_or_default()
    }
}
