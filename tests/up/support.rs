//! Specs and models from the C files beside these tests.

use std::{
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
};

use bimap::{
    engine::Task,
    evidence::Lessons,
    extract::extract,
    limits::Limits,
    model::Model,
    spec::{
        BuiltIn, Choice, Origin, Question, Spec, Type,
        interpret::{Event, Machine, Observer, Record},
    },
    templates::NotGenerated,
    up::{self, Target},
};

pub struct Subject {
    pub spec: Spec,
    pub model: Model,
    pub questions: Vec<Question>,
    pub limits: Limits,
    lessons: Lessons,
    source: String,
}

impl Subject {
    /// A document of the same name is read too. Comments such as `// calls: 2` give the limits.
    pub fn new(file: &Path, defines: &[&str], reduce: bool) -> Self {
        let defines = defines.iter().map(|name| name.to_string()).collect();
        let origin = Origin { files: vec![file.display().to_string()], defines, ..Origin::default() };
        let documents = Vec::from_iter(Some(file.with_extension("md")).filter(|document| document.exists()));
        let spec = extract(&origin, &documents, reduce).unwrap_or_else(|error| panic!("{error}")).spec;
        let mut subject = Self { source: fs::read_to_string(file).unwrap(), ..Self::of(spec) };
        let [clients, calls] = ["clients", "calls"].map(|key| subject.header(key).map(|value| value.parse().unwrap()));
        subject.limits = Limits { clients, calls, ..Limits::default() };
        subject
    }

    pub fn of(spec: Spec) -> Self {
        let (questions, source) = (spec.questions(), String::new());
        let model = Model::new(&spec, &questions);
        Self { spec, model, questions, limits: Limits::default(), lessons: Lessons::default(), source }
    }

    pub fn twin(name: &str, is_broken: bool) -> Self {
        Self::new(&twin_path(name), if is_broken { &["BROKEN"] } else { &[] }, true)
    }

    pub fn from_text(code: &str, document: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("api.c"), code).unwrap();
        if !document.is_empty() {
            fs::write(folder.path().join("api.md"), document).unwrap();
        }
        Self::new(&folder.path().join("api.c"), &[], true)
    }

    pub fn header(&self, key: &str) -> Option<&str> {
        self.source.lines().find_map(|line| line.strip_prefix(&format!("// {key}:"))).map(str::trim)
    }

    pub fn render(&self, target: Target) -> Result<String, NotGenerated> {
        up::render(&[target], &self.model, &self.limits, None).remove(0).map(|file| file.text)
    }

    pub fn task(&self) -> Task<'_> {
        let Self { spec, model, questions, limits, lessons, .. } = self;
        Task { spec, model, questions, limits, lessons, templates: None }
    }
}

/// Gives the interpreter its choices, and keeps what the call returns.
#[derive(Default)]
pub struct Script {
    pub choices: VecDeque<i128>,
    pub result: Option<i128>,
}

impl<'a> Observer<'a> for Script {
    fn choose(&mut self, _: &Choice, _: &Type) -> i128 {
        self.choices.pop_front().expect("the model makes each choice that the spec does")
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, _after: &Machine<'a>) {
        for (event, _) in &record.events {
            if let Event::Returned(frame) = event {
                let result = before.spec.functions[frame.function].result().unwrap();
                self.result = frame.locals[result.as_u32() as usize].values[0];
            }
        }
    }
}

/// The name of the outcome of a run that this fault stops.
pub fn outcome_of(fault: BuiltIn) -> String {
    format!("RUN_{}", fault.id().to_uppercase().replace('-', "_"))
}

pub fn twin_path(name: &str) -> PathBuf {
    Path::new("tests/up/twins").join(name).with_extension("c")
}

pub fn twin_names() -> Vec<String> {
    let files = fs::read_dir("tests/up/twins").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = files.filter_map(|name| Some(name.strip_suffix(".c")?.to_string())).collect();
    names.sort();
    names
}
