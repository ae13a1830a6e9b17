//! A counterexample as a C test that needs nothing of bimap's to build and run.

use std::path::{self, Path};

use itertools::Itertools;
use serde::Serialize;

use super::{
    Native, compile,
    explain::Explainer,
    harness::Harness,
    protocol::Item,
    runtime::{self, PLAIN},
    script::Script,
    transcript::{Deed, Ending, Entry},
};
use crate::{
    c,
    down::text::{comment, literal, shell_word},
    replay,
    spec::{Run, interpret::Machine},
    templates::{self, Generated},
};

/// A longer run would make a file that nobody could read.
const MOST_STEPS: usize = 50_000;
const RUNTIME: &str = "bimap_runtime.c";

/// The view of `templates/native/test.c`.
#[derive(Serialize)]
struct View<'a> {
    #[serde(flatten)]
    harness: &'a Harness,
    title: String,
    title_literal: String,
    story: Vec<String>,
    command: String,
    rows: Vec<Row<'a>>,
    addresses: Vec<Address>,
}

#[derive(Serialize)]
struct Row<'a> {
    comment: String,
    words: &'a [u64],
}

#[derive(Serialize)]
struct Address {
    position: usize,
    symbol: String,
    is_global: bool,
    rank: usize,
}

impl Native {
    /// The files of a test that fails as long as the C takes this run, to be written in `folder`. One is `name` with
    /// `.c`, and the other is the runtime, which is the same for every test.
    pub fn test_case(&self, run: &Run, name: &str, title: &str, folder: &Path) -> Option<Vec<Generated>> {
        let (program, start) = (self.program.as_ref().ok()?, Machine::new(&self.spec));
        let transcript = self.transcribe(&start, run, MOST_STEPS);
        let mut script = Script::new(&start, program);
        let passage = script.add(&transcript);
        if passage.cut.is_some() || transcript.ending != Ending::Whole {
            return None;
        }
        let Script { mut words, addresses: positions, .. } = script;
        words[..2].fill(0);
        let mut addresses = Vec::new();
        for position in positions {
            let label = program.image.label_at(words[position])?;
            words[position] -= label.address;
            addresses.push(Address {
                position,
                symbol: literal(&label.name),
                is_global: label.is_global,
                rank: label.rank,
            });
        }
        words.push(Item::End as u64);

        let explainer = Explainer { spec: &self.spec, program, transcript: &transcript };
        let comments = transcript.entries.iter().map(|entry| comment(&self.describe(&explainer, entry)));
        let comments = ["The variables".into()].into_iter().chain(comments).chain(["The end".into()]);
        let bounds = [0].into_iter().chain(passage.starts).chain([words.len() - 1, words.len()]);
        let rows =
            comments.zip(bounds.tuple_windows()).map(|(comment, (from, to))| Row { comment, words: &words[from..to] });
        let story = replay::tell(&self.spec, run).into_iter();
        let story =
            story.map(|line| comment(&format!("{}, {}: {}", line.actor.name(&self.spec), line.source, line.text)));
        let view = View {
            harness: &program.harness,
            title: comment(title),
            title_literal: literal(title),
            story: story.collect(),
            command: self.command(name, folder)?,
            rows: rows.filter(|row| !row.words.is_empty()).collect(),
            addresses,
        };
        let test = templates::render("native/test.c", &view, None).ok()?;
        let runtime = templates::render("native/test_runtime.c", &runtime::view(), None).ok()?;
        Some(vec![
            Generated { name: format!("{name}.c"), text: test },
            Generated { name: RUNTIME.into(), text: runtime },
        ])
    }

    fn describe(&self, explainer: &Explainer, entry: &Entry) -> String {
        let deed = match &entry.deed {
            Deed::Call(_) => format!("calls `{}`", self.spec.functions[entry.function].name),
            Deed::Read { cell, .. } => format!("reads `{}`", explainer.cell(*cell)),
            Deed::Write(cell, value) | Deed::Overwritten(cell, value) | Deed::Give(cell, value) => {
                format!("sets `{}` to {}", explainer.cell(*cell), explainer.value(*value, explainer.ty(*cell)))
            }
            Deed::Make(object, ..) => format!("gets `{}`", explainer.object_name(*object)),
            Deed::End(object) => format!("is done with `{}`", explainer.object_name(*object)),
            Deed::Stopping | Deed::Doubt | Deed::Pause => "goes on".into(),
            Deed::Operate(act) => explainer.act(act),
        };
        format!("{}: {} {deed}", entry.source, entry.actor.name(&self.spec))
    }

    /// It goes back to the working folder, from which the sources and their options are named.
    fn command(&self, name: &str, folder: &Path) -> Option<String> {
        let (here, there) =
            (Path::new(".").canonicalize().ok()?, folder.canonicalize().or(path::absolute(folder)).ok()?);
        let between =
            |to: &Path, from: &Path| Some(Path::new(".").join(pathdiff::diff_paths(to, from)?).to_str()?.to_string());
        let (back, folder) = (between(&here, &there)?, between(&there, &here)?);
        let program = format!("{folder}/{name}");
        let clang = |options: Vec<&str>| ["clang"].into_iter().chain(options).map(shell_word).join(" ");
        let (mut commands, mut objects) = (vec![format!("cd {}", shell_word(&back))], Vec::new());
        for (number, (file, flags)) in compile::sources(&self.spec.origin).ok()?.into_iter().enumerate() {
            let (source, object) = (c::operand(file), format!("{program}-{number}.o"));
            let options = flags.iter().map(String::as_str).chain(PLAIN.iter().copied());
            commands.push(clang(options.chain(["-c", "-x", "c", &source, "-o", &object]).collect()));
            objects.push(object);
        }
        let (runtime, test) = (format!("{folder}/{RUNTIME}"), format!("{program}.c"));
        let linked = format!("-Wl,{}", compile::LINKED.join(","));
        let options =
            PLAIN.iter().copied().chain(["-nostdlib", "-static", &linked]).chain(objects.iter().map(String::as_str));
        commands.push(clang(options.chain([&*runtime, &*test, "-lgcc", "-o", &*program]).collect()));
        commands.push(shell_word(&program));
        Some(format!("({})", commands.join(" &&\n      ")))
    }
}
