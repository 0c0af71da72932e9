//! The source of every choice: a seed, or a fuzzer's bytes.

/// Zero is always the mildest choice, so a fuzzer's short input is a simple scenario.
#[derive(Clone, Debug)]
pub(crate) enum Entropy<'a> {
    /// SplitMix64. It is written out here so that no release of any crate can change its stream.
    Seed(u64),
    /// One or two bytes for each choice, and zeroes once they have run out.
    Bytes(&'a [u8]),
}

impl Entropy<'_> {
    /// A number from zero up to, but not including, `bound`.
    pub fn below(&mut self, bound: u64) -> u64 {
        match self {
            Self::Seed(state) => {
                *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
                let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
                (mixed ^ (mixed >> 31)) % bound
            }
            Self::Bytes(bytes) => {
                let (taken, rest) = bytes.split_at(bytes.len().min(1 + usize::from(bound > 256)));
                *bytes = rest;
                taken.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)) % bound
            }
        }
    }

    /// A number from `least` to `most`, both included.
    pub fn between(&mut self, least: u64, most: u64) -> u64 {
        least + self.below(most - least + 1)
    }

    /// True this many times in a hundred.
    pub fn percent(&mut self, chance: u64) -> bool {
        chance > 0 && self.below(100) >= 100 - chance
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// What `draw` gives, this many times in a hundred.
    pub fn maybe<T>(&mut self, chance: u64, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.percent(chance).then(|| draw(self))
    }
}

#[cfg(test)]
mod tests {
    use super::Entropy;

    #[test]
    fn a_seed_gives_the_reference_stream_of_splitmix64() {
        let mut entropy = Entropy::Seed(0);
        let stream = [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4, 0x06c4_5d18_8009_454f];
        assert_eq!(stream.map(|_| entropy.below(u64::MAX)), stream);
    }

    #[test]
    fn bytes_that_have_run_out_make_the_mildest_choices() {
        let mut entropy = Entropy::Bytes(&[7]);
        assert_eq!((entropy.below(5), entropy.between(3, 9), entropy.percent(99)), (2, 3, false));
    }
}
