//! Finds and runs outside programs. Each runs under a time limit in a process group of its own, and the
//! whole group is ended before `run` returns.

use std::{
    env,
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::ExitStatus,
    time::{Duration, Instant},
};

use crate::cancel;

/// For a request to stop.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// Where a program is: at the path in `BIMAP_<NAME>` if that is set, else under the first of `commands`
/// that is on the `PATH` or among the programs that `tools/setup` installed.
pub fn find(name: &str, commands: &[&str]) -> Option<PathBuf> {
    if let Some(path) = env::var_os(variable(name)) {
        return which::which(path).ok();
    }
    let installed = env::home_dir().map(|home| home.join(".local/share/bimap/bin"));
    let locate =
        |command: &&str| which::which(command).or_else(|_| which::which_in(command, installed.as_ref(), "/")).ok();
    commands.iter().find_map(locate)
}

/// The environment variable that names a program's path.
pub fn variable(name: &str) -> String {
    format!("BIMAP_{}", name.to_uppercase().replace('-', "_"))
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal or the time limit ended it.
    pub code: Option<i32>,
    pub timed_out: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub fn command(program: &Path, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> duct::Expression {
    duct::cmd(program, arguments).stdin_null()
}

/// Runs until the command ends, `allowance` has passed, `deadline` has come or bimap is cancelled.
pub fn run(command: &duct::Expression, allowance: Duration, deadline: Option<Instant>) -> io::Result<Finished> {
    let end = Instant::now() + allowance;
    supervise(command, |handle| wait(handle, Some(deadline.map_or(end, |deadline| deadline.min(end)))))
}

/// For another bimap, which is passed a request to stop and then ends by itself.
pub fn run_to_end(command: &duct::Expression) -> io::Result<Finished> {
    supervise(command, |handle| {
        if wait(handle, None)?.is_none() {
            signal(handle, libc::SIGTERM);
        }
        handle.wait().map(|output| Some(output.status))
    })
}

/// Gives no status if the command is still running when it is due to end.
fn wait(handle: &duct::Handle, deadline: Option<Instant>) -> io::Result<Option<ExitStatus>> {
    loop {
        let next_look = Instant::now() + BETWEEN_LOOKS;
        let output = handle.wait_deadline(deadline.map_or(next_look, |deadline| deadline.min(next_look)))?;
        if output.is_some() || cancel::is_due(deadline) {
            return Ok(output.map(|output| output.status));
        }
    }
}

fn signal(handle: &duct::Handle, signal: libc::c_int) {
    for group in handle.pids() {
        // SAFETY: `killpg` has no memory effects, and the group is the child's own.
        unsafe { libc::killpg(group as libc::pid_t, signal) };
    }
}

fn supervise(
    command: &duct::Expression,
    wait: impl FnOnce(&duct::Handle) -> io::Result<Option<ExitStatus>>,
) -> io::Result<Finished> {
    // Files rather than pipes: a grandchild that keeps a pipe open would keep its reader waiting.
    let (stdout, stderr) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
    let child = command.stdout_path(stdout.path()).stderr_path(stderr.path()).unchecked().before_spawn(|child| {
        // SAFETY: `prctl` is async-signal-safe. It ends the child if bimap itself is killed.
        unsafe {
            child.process_group(0).pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            })
        };
        Ok(())
    });
    let handle = child.start()?;
    let status = wait(&handle);
    signal(&handle, libc::SIGKILL);
    let status = status?;
    handle.wait()?;
    Ok(Finished {
        code: status.and_then(|status| status.code()),
        timed_out: status.is_none(),
        stdout: std::fs::read(stdout)?,
        stderr: std::fs::read(stderr)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_output_and_the_exit_code() {
        let shell = command(Path::new("/bin/sh"), ["-c", "echo out; echo err >&2; exit 7"]);
        let finished = run(&shell, Duration::from_secs(60), None).unwrap();
        assert_eq!(
            (finished.code, &finished.stdout[..], &finished.stderr[..]),
            (Some(7), &b"out\n"[..], &b"err\n"[..])
        );
    }

    #[test]
    fn ends_a_command_that_hangs() {
        let shell = command(Path::new("/bin/sh"), ["-c", "sleep 600 & wait"]);
        let finished = run(&shell, Duration::from_millis(50), None).unwrap();
        assert!(finished.timed_out && finished.code.is_none());
    }
}
