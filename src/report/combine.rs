//! One report from those of a project's modules, or of its shards.
//!
//! A shard is a run of neighbouring modules, so both are put together in the same way: end to end.

use std::{collections::BTreeMap, mem, ops::Range};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Module, Property, Report, Verdict, fingerprint};
use crate::{
    error::{Diagnostic, Result},
    spec::{BuiltIn, Source},
};

pub const MAX_SHARDS: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// Those of the whole project, in order.
    pub modules: Vec<String>,
    /// A hash of bimap's version and of the settings, which all shards must share.
    pub settings: String,
}

impl Shard {
    /// The positions of its own modules. If there are few, the first shards get them.
    pub fn range(&self) -> Range<usize> {
        let start = |index: usize| (index * self.modules.len()).div_ceil(self.count);
        start(self.index - 1)..start(self.index)
    }
}

impl Report {
    /// Of a module of which nothing is known.
    pub fn unchecked(sources: Vec<String>, why: &str) -> Self {
        let unknown = |built_in: BuiltIn| Property {
            reason: Some(format!("this was not checked: {why}")),
            required: built_in != BuiltIn::Determinism,
            ..Property::new(built_in.id(), built_in.text(), Verdict::Unknown)
        };
        let mut report = Self {
            consistent: false,
            modules: vec![Module { sources: sources.clone(), unchecked: Some(why.into()), ..Module::default() }],
            sources,
            properties: BuiltIn::ALL.map(unknown).into(),
            ..Self::default()
        };
        report.judge();
        report
    }

    /// Makes the report of a lone module that of a project's.
    pub fn named(mut self, name: &str) -> Self {
        if name.is_empty() {
            return self;
        }
        let folder = Module::folder(name);
        let qualify = |id: &mut String| *id = format!("{name}/{id}");
        for property in &mut self.properties {
            qualify(&mut property.id);
            property.module = name.into();
            property.findings.iter_mut().for_each(|it| it.fingerprint = fingerprint(&[name, &it.fingerprint]));
            let proof =
                property.certificate.iter_mut().flat_map(|it| it.grounds.scripts.iter_mut().chain([&mut it.file]));
            proof.chain(&mut property.test).for_each(|file| file.insert_str(0, &folder));
            for tree in &mut property.trees {
                tree.root.revise(&mut |it| it.script.iter_mut().for_each(|file| file.insert_str(0, &folder)));
            }
        }
        self.contradictions.iter_mut().flat_map(|it| &mut it.ids).for_each(qualify);
        let tags =
            self.assumptions.iter_mut().map(|it| &mut it.module).chain(self.drift.iter_mut().map(|it| &mut it.module));
        tags.chain(self.modules.iter_mut().map(|it| &mut it.name)).for_each(|tag| *tag = name.into());
        let notes = self.warnings.iter_mut().chain(self.engines.iter_mut().flat_map(|it| &mut it.failure));
        notes.for_each(|note| *note = format!("{name}: {note}"));
        self
    }

    pub fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.consistent &= part.consistent;
            whole.requires_proof |= part.requires_proof;
            whole.interrupted |= part.interrupted;
            whole.missing_shards.extend(part.missing_shards);
            whole.only.extend(part.only);
            whole.sources.extend(part.sources);
            whole.api.extend(part.api);
            whole.assumptions.extend(part.assumptions);
            whole.properties.extend(part.properties);
            whole.hints.extend(part.hints);
            whole.contradictions.extend(part.contradictions);
            whole.unconstrained.extend(part.unconstrained);
            whole.drift.extend(part.drift);
            whole.stale.extend(part.stale);
            whole.unverified.extend(part.unverified);
            whole.engines.extend(part.engines);
            whole.warnings.extend(part.warnings);
            whole.modules.extend(part.modules);
        }
        for names in [&mut whole.only, &mut whole.sources] {
            *names = mem::take(names).into_iter().unique().collect();
        }
        whole.engines = whole.engines.into_iter().unique().collect();
        whole.judge();
        whole
    }
}

/// Each report comes with the name of its file. The modules of a shard that is missing are not checked.
pub fn merge(reports: Vec<(String, Report)>) -> Result<Report> {
    check_inputs(&reports)?;
    let Some((first, plan)) = reports.iter().find_map(|(file, it)| Some((file.clone(), it.shard.clone()?))) else {
        return merge_projects(reports);
    };
    let mut shards = BTreeMap::new();
    for (file, report) in reports {
        let problem = |cause: String, help: &str| Diagnostic::at(&Source::new(&file, 0), cause).help(help);
        let is_sibling =
            |it: &&Shard| (it.count, &it.modules, &it.settings) == (plan.count, &plan.modules, &plan.settings);
        let Some(shard) = report.shard.as_ref().filter(is_sibling) else {
            let help = "give every shard the same bimap, bimap.toml, baseline, options and N in --shard I/N";
            return Err(problem(format!("this is not a shard of the same run as {first}"), help).into());
        };
        let is_whole = (1..=shard.count).contains(&shard.index)
            && shard.count <= MAX_SHARDS
            && report.modules.iter().map(|it| &it.name).eq(&shard.modules[shard.range()]);
        let name = format!("shard {}/{}", shard.index, shard.count);
        if !is_whole {
            return Err(problem(format!("this does not have the modules of {name}"), "run that shard again").into());
        } else if let Some((other, _)) = shards.insert(shard.index, (file.clone(), report)) {
            return Err(problem(format!("this is {name}, and so is {other}"), "name each shard once").into());
        }
    }
    let missing = (1..=plan.count).filter(|index| !shards.contains_key(index)).collect_vec();
    let parts = (1..=plan.count).flat_map(|index| match shards.remove(&index) {
        Some((_, report)) => vec![report],
        None => {
            let why = format!("the report of shard {index}/{} is missing", plan.count);
            let names = &plan.modules[Shard { index, ..plan.clone() }.range()];
            names.iter().map(|name| Report::unchecked(Vec::new(), &why).named(name)).collect()
        }
    });
    let mut whole = Report { missing_shards: missing, ..Report::join(parts) };
    whole.judge();
    Ok(whole)
}

/// Reports that are no shards must be of different modules.
fn merge_projects(reports: Vec<(String, Report)>) -> Result<Report> {
    let modules = reports.iter().flat_map(|(file, it)| it.modules.iter().map(move |module| (file, &module.name)));
    let unnamed = modules.clone().find(|(_, name)| name.is_empty() && reports.len() > 1);
    match unnamed.or_else(|| modules.duplicates_by(|(_, name)| *name).next()) {
        Some((file, _)) => {
            Err(Diagnostic::at(&Source::new(file, 0), "this report is no shard, nor of modules of its own")
                .help("list the modules in bimap.toml, and run `bimap verify --shard I/N` for each I")
                .into())
        }
        None => Ok(Report::join(reports.into_iter().map(|(_, report)| report))),
    }
}

/// The parts must speak of the same code.
fn check_inputs(reports: &[(String, Report)]) -> Result<()> {
    let mut seen = BTreeMap::new();
    for (file, report) in reports {
        for (input, hash) in report.modules.iter().flat_map(|it| &it.inputs) {
            let (other, known) = *seen.entry(input).or_insert((file, hash));
            if known != hash && other != file {
                let cause = format!("this report is of another version of {input} than {other} is");
                return Err(Diagnostic::at(&Source::new(file, 0), cause).help("run all shards on one commit").into());
            }
        }
    }
    Ok(())
}
