//! Whatever the calls, a restore changes no decision and both modes hold the same run. Whatever a
//! record says, reading it does not panic.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use unwedge_core::journal::Mode;

use super::bodies;
use crate::checkers::reading::BREAK;
use crate::checkers::{reading, recording, tape};

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        cases: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn restores_and_both_modes_agree_with_a_supervisor_that_never_stopped(
        calls in prop::collection::vec(any::<u8>(), 0..400),
    ) {
        recording::check(&calls);
    }

    #[test]
    fn records_that_were_changed_and_sealed_again_are_safe_to_read(
        calls in prop::collection::vec(any::<u8>(), 20..120),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..3),
    ) {
        let [delta, full] = recording::check(&calls);
        let saved = tape::restore(&full, Mode::Full).unwrap().to_bytes();
        let unsealed = |journal| [bodies(journal).join(&BREAK[..]), BREAK.to_vec()].concat();
        let originals = [unsealed(&delta), unsealed(&full), saved[20..saved.len() - 4].to_vec()];
        for mut bytes in originals {
            prop_assert_ne!(reading::check(&bytes), (0, 0));
            for (at, byte) in &changes {
                *at.get_mut(&mut bytes) = *byte;
            }
            reading::check(&bytes);
        }
    }
}
