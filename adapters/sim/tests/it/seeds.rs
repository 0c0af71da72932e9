//! A fixed range of seeds keeps every promise, and reaches everything that there is to reach.

use unwedge_sim::explore::{Run, Tally};

#[test]
fn the_first_seeds_pass_and_reach_every_state_cause_step_and_fault() {
    let mut tally = Tally::default();
    for seed in 0..500 {
        let run = Run::of_seed(seed);
        assert_eq!(run.violation, None, "replay it with: unwedge-sim --seed {seed} --trace");
        tally.add(&run);
    }
    assert_eq!(tally.unreached(), [""; 0]);
}
