//! A run that is stopped leaves a true report, whole files and no process.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::common::{Project, verdict};

/// It says who it is, starts a child of its own, and never ends.
const HANGS: &str = "#!/bin/sh\nsleep 600 &\necho $$ $! >\"$0.new\"\nmv \"$0.new\" \"$0.pids\"\nwait\n";

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "{what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Sends the signal once the tool has started and `ready` exists, and gives the exit code.
fn stop(project: &Project, arguments: &str, tool: &str, ready: &str, signal: i32) -> i32 {
    let (hangs, scratch) = (project.path("hangs"), tempfile::tempdir().unwrap());
    project.write("hangs", HANGS);
    fs::set_permissions(&hangs, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = project.command(arguments);
    let mut child = command.env(tool, &hangs).env("TMPDIR", scratch.path()).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the tool starts", || project.has("hangs.pids") && project.has(ready));
    // SAFETY: `kill` has no memory effects, and the process is this test's child.
    unsafe { libc::kill(child.id() as i32, signal) };
    let code = child.wait().unwrap().code().unwrap();

    let has_ended =
        |pid: &str| fs::read_to_string(Path::new("/proc").join(pid).join("stat")).map_or(true, |it| it.contains(") Z"));
    wait_until("the tool ends", || project.read("hangs.pids").split_whitespace().all(has_ended));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    assert_eq!(glob::glob(&format!("{}/bimap-out/**/.tmp*", project.0.path().display())).unwrap().count(), 0);
    code
}

#[test]
fn an_interrupted_project_keeps_what_was_decided() {
    let modules = "format = 1\n[defaults]\nsources = [\"api.c\"]\nengines = [\"prove\"]\n\
        [modules.done]\n[modules.stuck]\nengines = [\"prove\", \"cbmc\"]\n[modules.waiting]\n";
    let project = Project::new(&[("bimap.toml", modules), ("api.c", "int half(int x) { return x / 2; }")]);
    let ready = "bimap-out/modules/done/spec.yaml";
    assert_eq!(stop(&project, "verify --jobs 1 --report-only", "BIMAP_CBMC", ready, libc::SIGINT), 130);
    let report = project.json("bimap-out/report.json");
    assert_eq!((&report["verdict"], &report["interrupted"]), (&json!("inconclusive"), &json!(true)));
    assert_eq!(
        ["done/overflow", "stuck/conformance", "waiting/overflow"].map(|id| verdict(&report, id)),
        ["proved", "unknown", "unknown"]
    );
    assert!(
        report["modules"][1].get("unchecked").is_none() && project.read("bimap-out/summary.md").contains("interrupted")
    );
}

#[test]
fn no_earlier_pass_outlives_a_run_that_is_stopped_while_it_reads() {
    let project = Project::new(&[("api.c", "int one(void) { return 1; }")]);
    assert_eq!(project.run("verify api.c --engines prove --only memory").code, 0);
    assert_eq!(stop(&project, "verify api.c", "BIMAP_CLANG", "api.c", libc::SIGTERM), 143);
    let report = project.json("bimap-out/report.json");
    assert_eq!((&report["verdict"], verdict(&report, "memory")), (&json!("inconclusive"), "unknown"));
    assert!(!project.has("bimap-out/certificates/memory.txt"));
}

#[test]
fn a_project_out_of_time_is_inconclusive() {
    let project = crate::project::gateway();
    let report = project.report("--timeout 0.001 --jobs 1");
    assert_eq!((&report["verdict"], verdict(&report, "retry/overflow")), (&json!("inconclusive"), "unknown"));
}
