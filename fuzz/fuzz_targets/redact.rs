//! No command line panics the masking of secrets, and no earlier argument exposes a secret.

#![no_main]

#[expect(dead_code, reason = "the command has no library, so its module is built here whole")]
#[path = "../../adapters/cli/src/redact.rs"]
mod redact;

const SECRET: &str = "hunter2";
const WITH_SECRET: [&[&str]; 7] = [
    &["--token", "a hunter2"],
    &["PGPASSWORD=a hunter2"],
    &["Authorization: Bearer hunter2"],
    &["postgres://me:hunter2@db/app"],
    &["wget --header=\"X-Api-Key: a hunter2\" url"],
    &["x; password = 'a hunter2'"],
    &["x; run(['--token', 'a hunter2'])"],
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    if text.contains(SECRET) {
        return;
    }
    for last in WITH_SECRET {
        let args = text.split('\0').chain(last.iter().copied());
        for shown in [redact::redact(args.clone()), redact::redact_quoted(args)] {
            assert!(!shown.contains(SECRET), "{shown}");
        }
    }
});
