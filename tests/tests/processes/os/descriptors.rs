use std::io::Read;
use std::os::unix::net::UnixStream;
use std::process::Command;

use unwedge_driver::internal::Launch;
use unwedge_tests::fixture;

use super::{Running, command, script};
use crate::setup::{ALL, SIGHTED, under};

fn numbers(list: &str) -> Vec<i32> {
    list.split(|c: char| !c.is_ascii_digit()).filter_map(|fd| fd.parse().ok()).collect()
}

#[test]
fn racing_spawns_give_each_child_its_own_channel_and_nothing_else() {
    let unwrapped = Command::new(fixture()).arg("descriptors").output().unwrap().stdout;
    let unwrapped = numbers(&String::from_utf8(unwrapped).unwrap());
    under(ALL, |setup| {
        for _ in 0..20 {
            let (_ours, theirs) = UnixStream::pair().unwrap();
            let child = Launch { control: Some(theirs.into()), ..script(setup, "descriptors") };
            let open = numbers(&Running::start(child).output());
            assert!(unwrapped.iter().all(|fd| open.contains(fd)), "{open:?}");
            assert_eq!(open.len(), unwrapped.len() + 1, "{open:?}");
        }
    });
}

#[test]
fn a_shell_can_use_the_channel_and_nobody_else_holds_it_open() {
    under(SIGHTED, |setup| {
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        let text = r#"echo hello >&$UNWEDGE_CONTROL_FD; eval "exec $UNWEDGE_CONTROL_FD>&- >&-"
                      exec sleep 50"#;
        let child = Launch { control: Some(theirs.into()), ..command(setup, "sh", &["-c", text]) };
        let mut child = Running::start(child);
        let mut said = String::new();
        ours.read_to_string(&mut said).unwrap();
        assert_eq!((said.as_str(), child.line().as_str()), ("hello\n", ""));
        assert_eq!(child.process.status(unwedge_driver::now()).exit, None);
        child.process.destroy();
    });
}

#[test]
fn an_inherited_descriptor_passes_through_either_kind_of_keeper() {
    for before in super::FORKED_AND_EXECUTED {
        let run = |steps: &str| {
            let mut sh = Command::new("sh");
            sh.args(["-c", &format!(r#"exec "$0" {steps} 3</dev/null 5</dev/null"#)]);
            let output = String::from_utf8(sh.arg(fixture()).output().unwrap().stdout).unwrap();
            numbers(output.lines().next().unwrap())
        };
        let kept = run(&format!("{before} keep [ descriptors ]"));
        assert!(kept.contains(&3) && kept.contains(&5));
        assert_eq!(kept, run("descriptors"));
    }
}
