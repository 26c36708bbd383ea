//! A model of the cycles that a chip waits for its flash.

use std::ops::Range;

use sharpbit_model::target::{Cache, Chip};

/// The lines in a cache. Each set has its most recently used first.
struct CacheState {
    cache: Cache,
    lines: Vec<usize>,
}

impl CacheState {
    fn new(cache: Cache) -> Self {
        Self { cache, lines: vec![usize::MAX; cache.set_count * cache.way_count] }
    }

    /// Loads each line of `addresses`, and yields whether it was a miss.
    fn load(&mut self, addresses: Range<usize>) -> impl Iterator<Item = bool> {
        let Cache { line_bytes, set_count, way_count } = self.cache;
        let end = if addresses.is_empty() { 0 } else { addresses.end.div_ceil(line_bytes) };
        (addresses.start / line_bytes..end).map(move |line| {
            let set = &mut self.lines[line % set_count * way_count..][..way_count];
            let way = set.iter().position(|&cached| cached == line);
            set[..=way.unwrap_or(way_count - 1)].rotate_right(1);
            set[0] = line;
            way.is_none()
        })
    }
}

pub struct Flash {
    miss_cycles: u64,
    data: CacheState,
    code: Option<CacheState>,
}

impl Flash {
    /// Its caches start empty.
    pub fn new(chip: Chip) -> Self {
        let (data, code) = (CacheState::new(chip.data_cache), chip.code_cache.map(CacheState::new));
        Self { miss_cycles: chip.miss_cycles, data, code }
    }

    /// Returns the wait for the data at `addresses`.
    pub fn read_data(&mut self, addresses: Range<usize>) -> u64 {
        self.data.load(addresses).map(u64::from).sum::<u64>() * self.miss_cycles
    }

    /// Returns the wait for the code at `addresses`, which a branch reached if `is_target`.
    pub fn fetch_code(&mut self, addresses: Range<usize>, is_target: bool) -> u64 {
        let Some(code) = &mut self.code else { return self.read_data(addresses) };
        let misses = code.load(addresses).enumerate().filter(|&(_, is_miss)| is_miss);
        misses.map(|(index, _)| if index == 0 && is_target { self.miss_cycles } else { 1 }).sum()
    }
}

#[cfg(test)]
mod tests {
    use sharpbit_model::target::Core;

    use super::*;

    #[test]
    fn data_that_fits_in_the_cache_waits_only_once() {
        for (core, capacity, line_count, miss_cycles) in
            [(Core::M4, 128, 8, 5), (Core::M0, 16_384, 2048, 60)]
        {
            let mut flash = Flash::new(core.get_modelled_chip().unwrap());
            let waits = [1, 1, 2, 2].map(|multiple| flash.read_data(0..multiple * capacity));
            assert_eq!(waits, [1, 0, 1, 2].map(|multiple| multiple * line_count * miss_cycles));
        }
    }

    #[test]
    fn prefetched_code_waits_in_full_only_at_a_branch_target() {
        let mut flash = Flash::new(Core::M4.get_modelled_chip().unwrap());
        assert_eq!(flash.fetch_code(8..40, true), 5 + 1 + 1);
        assert_eq!(flash.fetch_code(40..60, false), 1);
        assert_eq!(flash.fetch_code(8..60, true), 0);
    }
}
