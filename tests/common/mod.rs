//! Runs the `bimap` binary in a folder of its own, as a user would.

use std::{
    env, fs,
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
};

use fastrand::Rng;
use serde_json::Value;
use tempfile::TempDir;

pub struct Project(pub TempDir);

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).unwrap();
        fs::write(path, text).unwrap();
    }

    /// A copy of one folder of `examples`, or with an empty name, of all.
    pub fn example(name: &str) -> Self {
        let project = Self::new(&[]);
        let files = glob::glob(&format!("examples/{name}/**/*")).unwrap().map(Result::unwrap);
        for file in files.filter(|it| it.is_file() && it.iter().all(|part| part != "build" && part != "bimap-out")) {
            let inner = file.strip_prefix(Path::new("examples").join(name)).unwrap();
            project.write(inner.to_str().unwrap(), &fs::read_to_string(&file).unwrap());
        }
        project
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{text}");
        self.write(name, &text.replacen(from, to, 1));
    }

    /// With `bimap` on the path, and no engine but its own.
    pub fn shell(&self, script: &str) -> Ran {
        let folder = Path::new(env!("CARGO_BIN_EXE_bimap")).parent().unwrap();
        let mut bash = Command::new("bash");
        bash.current_dir(&self.0)
            .args(["-c", script])
            .env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()));
        Ran::of(bash.envs(["BIMAP_CBMC", "BIMAP_FRAMA_C", "BIMAP_PAT", "BIMAP_FDR"].map(|tool| (tool, "nowhere"))))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bimap"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn report(&self, arguments: &str) -> Value {
        let ran = self.run(&format!("verify {arguments} --format json"));
        let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("no report: {}", ran.stderr));
        let code = ["pass", "fail", "", "inconclusive"].iter().position(|verdict| report["verdict"] == *verdict);
        assert_eq!(Some(ran.code as usize), code);
        report
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }
}

pub fn property<'r>(report: &'r Value, id: &str) -> &'r Value {
    let mut properties = report["properties"].as_array().unwrap().iter();
    properties.find(|property| property["id"] == id).unwrap_or_else(|| panic!("the report has no {id}"))
}

pub fn verdict<'r>(report: &'r Value, id: &str) -> &'r str {
    property(report, id)["verdict"].as_str().unwrap()
}

/// Every `stride`th of them, or all if `BIMAP_ALL` is set, as `tools/campaign` does.
pub fn sample<T>(items: impl IntoIterator<Item = T>, stride: usize) -> Vec<T> {
    items.into_iter().step_by(if env::var_os("BIMAP_ALL").is_some() { 1 } else { stride }).collect()
}

/// `BIMAP_SEEDS=FROM..TO` replaces the quick ones.
pub fn seeds(quick: Range<u64>) -> Range<u64> {
    let given =
        env::var("BIMAP_SEEDS").ok().map(|seeds| seeds.split("..").map(|it| it.parse().unwrap()).collect::<Vec<_>>());
    given.map_or(quick, |ends| ends[0]..ends[1])
}

pub fn pick<'a>(random: &mut Rng, options: &[&'a str]) -> &'a str {
    options[random.usize(..options.len())]
}
