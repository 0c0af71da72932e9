use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;

use unwedge_driver::internal::adopt;
use unwedge_driver::{Containment, Signal, now};
use unwedge_tests::{Tether, eventually};

use super::Owner;

#[test]
fn an_adopted_tree_is_removed_and_its_status_left_for_the_caller() {
    for (first, held) in [("", Containment::Traced), ("setpgid", Containment::GroupAndTraced)] {
        let tether = Tether::new();
        let mut spawned = Owner::start(&format!("{first} {tether} fork [ say ready hang ] hang"));
        assert_eq!(spawned.line(), "ready");
        let mut process = adopt(spawned.child.id()).unwrap();
        assert_eq!(process.containment(), held);
        assert_eq!(process.signal_tree(now(), Signal::TERM, true), 2);
        eventually("the tree is empty", || process.status(now()).empty);
        process.release();
        tether.assert_free();
        assert_eq!(spawned.child.wait().unwrap().signal(), Some(Signal::TERM.number()));
    }
}

#[test]
fn only_an_unreaped_child_can_be_adopted() {
    let mut spawned = Owner::start("fork [ pid hang ] wait");
    let grandchild = spawned.line().parse().unwrap();
    let refusal = adopt(grandchild).unwrap_err();
    unwedge_tests::signal(grandchild, Signal::KILL);
    spawned.child.wait().unwrap();
    for error in [refusal, adopt(spawned.child.id()).unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("not an unreaped child"), "{error}");
    }
}
