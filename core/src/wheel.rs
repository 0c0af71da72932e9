//! One timer for each peer, in a hierarchical wheel that is exact to the nanosecond.
//!
//! A time is read as eleven base-64 digits. An entry is filed under the highest digit in which it
//! differs from the wheel's cursor, so every entry of a lower level, or of an earlier bucket, is
//! due sooner. Each bucket remembers its earliest entry. Nothing happens until that one is due;
//! then the bucket's other entries move down a level or more. An entry therefore moves at most
//! eleven times, and a wake-up with nothing due costs one comparison.

use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::time::{NEVER, reached};

const DIGIT_BITS: u32 = 6;
const BUCKETS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
const NIL: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub(crate) struct Wheel {
    /// Indexed like the supervisor's peers.
    entries: Vec<Entry>,
    buckets: Box<[[Bucket; BUCKETS]; LEVELS]>,
    occupied: [u64; LEVELS],
    cursor: u64,
    earliest: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    /// [`NEVER`] while the entry is in no bucket.
    due: u64,
    previous: u32,
    next: u32,
}

#[derive(Clone, Copy, Debug)]
struct Bucket {
    head: u32,
    /// No entry is due sooner. Removals may leave this too early, which costs one wake-up.
    earliest: u64,
}

const UNFILED: Entry = Entry { due: NEVER, previous: NIL, next: NIL };
const EMPTY: Bucket = Bucket { head: NIL, earliest: NEVER };

impl Wheel {
    pub fn new() -> Self {
        Self {
            entries: Vec::new(),
            buckets: Box::new([[EMPTY; BUCKETS]; LEVELS]),
            occupied: [0; LEVELS],
            cursor: 0,
            earliest: NEVER,
        }
    }

    /// No timer is due before this.
    pub fn earliest(&self) -> u64 {
        self.earliest
    }

    /// Makes timer `index` expire at `due` or sooner. A timer that is already sooner stays put.
    pub fn expire_by(&mut self, index: u32, due: u64) {
        if self.entries.len() <= index as usize {
            self.entries.resize(index as usize + 1, UNFILED);
        }
        let due = due.max(self.cursor);
        if due < self.entries[index as usize].due {
            self.cancel(index);
            self.file(index, due);
        }
    }

    pub fn cancel(&mut self, index: u32) {
        let Some(entry) = self.entries.get_mut(index as usize) else { return };
        let Entry { due, previous, next } = core::mem::replace(entry, UNFILED);
        if due == NEVER {
            return;
        }
        if next != NIL {
            self.entries[next as usize].previous = previous;
        }
        if previous != NIL {
            self.entries[previous as usize].next = next;
            return;
        }
        let (level, digit) = self.place(due);
        self.buckets[level][digit].head = next;
        if next == NIL {
            self.clear(level, digit);
        }
    }

    /// Removes every timer that is due, and appends its index to `expired`.
    pub fn expire(&mut self, now: u64, expired: &mut Vec<u32>) {
        while reached(self.earliest, now) {
            let (level, digit) = self.place(self.earliest);
            // Any cursor inside this bucket leaves the other buckets where they belong.
            self.cursor = self.earliest;
            let mut index = self.buckets[level][digit].head;
            self.clear(level, digit);
            while index != NIL {
                let entry = core::mem::replace(&mut self.entries[index as usize], UNFILED);
                if entry.due <= now {
                    expired.push(index);
                } else {
                    self.file(index, entry.due);
                }
                index = entry.next;
            }
        }
    }

    fn file(&mut self, index: u32, due: u64) {
        let (level, digit) = self.place(due);
        let bucket = &mut self.buckets[level][digit];
        let next = core::mem::replace(&mut bucket.head, index);
        bucket.earliest = bucket.earliest.min(due);
        self.earliest = self.earliest.min(due);
        self.occupied[level] |= 1 << digit;
        self.entries[index as usize] = Entry { due, previous: NIL, next };
        if next != NIL {
            self.entries[next as usize].previous = index;
        }
    }

    fn clear(&mut self, level: usize, digit: usize) {
        self.buckets[level][digit] = EMPTY;
        self.occupied[level] &= !(1 << digit);
        self.earliest = match self.occupied.iter().position(|&digits| digits != 0) {
            Some(level) => {
                self.buckets[level][self.occupied[level].trailing_zeros() as usize].earliest
            }
            None => NEVER,
        };
    }

    fn place(&self, due: u64) -> (usize, usize) {
        let level = (due ^ self.cursor).checked_ilog2().unwrap_or(0) / DIGIT_BITS;
        (level as usize, (due >> (level * DIGIT_BITS)) as usize % BUCKETS)
    }
}

#[cfg(test)]
mod tests {
    use alloc::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn span() -> impl Strategy<Value = u64> {
        (any::<u64>(), 4..64u32).prop_map(|(bits, shift)| bits >> shift)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_expires_exactly_what_a_map_would(
            steps in prop::collection::vec((0..4u8, 0..12u32, span()), 0..120),
        ) {
            let (mut wheel, mut map, mut now) = (Wheel::new(), BTreeMap::new(), 0u64);
            for (action, index, span) in steps {
                match action {
                    0 | 1 => {
                        let due = now.saturating_add(span);
                        wheel.expire_by(index, due);
                        let filed = map.entry(index).or_insert(NEVER);
                        *filed = due.min(*filed);
                    }
                    2 => {
                        wheel.cancel(index);
                        map.remove(&index);
                    }
                    _ => {
                        now = now.saturating_add(span);
                        let (mut expired, mut expected) = (Vec::new(), Vec::<u32>::new());
                        wheel.expire(now, &mut expired);
                        expired.sort_unstable();
                        expected.extend(map.keys().filter(|index| reached(map[index], now)));
                        map.retain(|_, due| !reached(*due, now));
                        prop_assert_eq!(expired, expected);
                        prop_assert!(!reached(wheel.earliest(), now));
                    }
                }
                let soonest = map.values().copied().min().unwrap_or(NEVER);
                prop_assert!(wheel.earliest() <= soonest);
                prop_assert_eq!(wheel.earliest() == NEVER, soonest == NEVER);
            }
        }
    }

    // Filing everything in one bucket would expire the same timers, at the cost of a scan.
    #[test]
    fn an_entry_is_filed_under_the_highest_digit_that_differs_from_the_cursor() {
        let wheel = Wheel { cursor: 0o05_07_03, ..Wheel::new() };
        assert_eq!(wheel.place(0o05_07_03), (0, 3));
        assert_eq!(wheel.place(0o05_11_02), (1, 9));
        assert_eq!(wheel.place(0o77_07_03), (2, 63));
        assert_eq!(wheel.place(NEVER - 1), (LEVELS - 1, 15));
    }

    #[test]
    fn a_distant_timer_costs_one_wake_up() {
        let mut wheel = Wheel::new();
        wheel.expire_by(0, 123_456_789_012);
        assert_eq!(wheel.earliest(), 123_456_789_012);
    }
}
