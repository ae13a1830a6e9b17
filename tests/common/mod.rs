//! Runs the `bimap` binary in a folder of its own, as a user would.

use std::{fs, path::Path, process::Command};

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

    pub fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).unwrap();
        fs::write(path, text).unwrap();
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
