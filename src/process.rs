//! Finds and runs outside programs. Each runs under a time limit in a process group of its own, and the
//! whole group is ended before `run` returns.

use std::{
    env,
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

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

/// Runs until the command ends, `allowance` has passed or `deadline` has come.
pub fn run(command: &duct::Expression, allowance: Duration, deadline: Option<Instant>) -> io::Result<Finished> {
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
    let end = Instant::now() + allowance;
    let status = handle.wait_deadline(deadline.map_or(end, |deadline| deadline.min(end)));
    for group in handle.pids() {
        // SAFETY: `killpg` has no memory effects, and the group is the child's own.
        unsafe { libc::killpg(group as libc::pid_t, libc::SIGKILL) };
    }
    let status = status?.map(|output| output.status);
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
