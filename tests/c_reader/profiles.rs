//! The profiles that are off by default, and users' own.

use bimap::{c, spec::Origin};
use tempfile::TempDir;

use crate::c_reader::{input::project, outcomes::outcomes, support};

fn with_own(profile: &str, code: &str) -> (Origin, TempDir) {
    let (origin, folder) = project(&[("input.c", code.as_bytes()), ("own.yaml", profile.as_bytes())]);
    (Origin { profiles: vec![folder.path().join("own.yaml").to_str().unwrap().into()], ..origin }, folder)
}

#[test]
fn runs_stop_where_the_comments_say() {
    let differences = support::inputs("profiles").into_iter().flat_map(|file| {
        let profiles = vec![file.file_stem().unwrap().to_str().unwrap().into()];
        crate::c_reader::outcomes::differences(&file, &Origin { profiles, ..support::origin(&[&file]) })
    });
    assert_eq!(Vec::from_iter(differences), [""; 0]);
}

#[test]
fn a_profile_replaces_the_bodies_of_lock_functions() {
    let profile = "\u{feff}format: 1\r
assumes: [zeroed-mutexes-work]
types: {latch_t: lock}
functions:
  latch_take: {does: lock, object: 2}
  latch_drop: {does: unlock}
  stop_world: {does: lock, global: world}
  start_world: {does: unlock, global: world}";
    let code = "typedef int latch_t; static latch_t latch;
        void latch_take(int why, latch_t *it) { __asm__(\"cli\"); } void latch_drop(latch_t *), stop_world(), start_world();
        void right(void) { stop_world(); latch_take(0, &latch); latch_drop(&latch); start_world(); }
        void wrong(void) { latch_drop(&latch); }";
    let (origin, _folder) = with_own(profile, code);
    let found = outcomes(&support::read(&origin).spec);
    assert_eq!(Vec::from_iter(found.iter().map(|it| (it.0, it.1))), [(4, "lock-misuse")]);
}

#[test]
fn a_bad_profile_gets_its_line_and_cause() {
    for (profile, line, cause) in [
        ("", 0, "no `format`"),
        ("# new\nformat: 2\nother: 1", 2, "format 2"),
        ("format: 1\nfunctions:\n  f: {does: lok}", 3, "`lok`"),
        ("format: 1\nfunctions:\n  f: {does: lock, objet: 1}", 3, "`objet`"),
        ("format: 1\nfunctions:\n  f: {does: lock}\n  g: {does: wait}", 4, "`mutex`"),
        ("format: 1\nfunctions:\n  f: {object: 1}", 3, "`does`"),
        ("format: 1\nfunctions:\n  f g: {does: lock}\n  g: {does: unlock}", 4, "twice"),
        ("format: 1\ntypes:\n  t: mutx", 3, "`mutx`"),
    ] {
        let (origin, _folder) = with_own(profile, "void f(void) {}");
        let problem = c::read(&origin).unwrap_err().0.remove(0);
        assert!(problem.source.as_ref().unwrap().line == line && problem.cause.contains(cause), "{problem}");
    }
}
