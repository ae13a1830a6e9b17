//! Which engines there are, which are installed, and which of them a run uses.

use std::path::PathBuf;

use crate::{
    engine::{Engine, bdd, cbmc::Cbmc, explore, fdr::Fdr, frama_c::FramaC, nusmv::NuSmv, pat::Pat, prove, spin::Spin},
    error::{Diagnostic, Result, nearest},
    process,
};

pub const BUILT_IN: [&str; 4] = ["prove", "explore", "bdd", "native"];

type Installed = (PathBuf, Box<dyn Engine>);

/// A tool that bimap can call, if the user has it.
pub struct Tool {
    pub name: &'static str,
    pub purpose: &'static str,
    pub how_to_get: &'static str,
    pub find: fn() -> Option<Installed>,
}

pub const TOOLS: [Tool; 6] = [
    Tool {
        name: "cbmc",
        purpose: "proves that the C conforms to the spec, and checks rules one call at a time",
        how_to_get: "install CBMC 6 (`tools/setup test` does)",
        find: || Cbmc::find().map(|it| (it.path.clone(), Box::new(it) as _)),
    },
    Tool {
        name: "frama-c",
        purpose: "proves the ACSL contracts",
        how_to_get: "install the packages frama-c-base, why3 and cvc4",
        find: || FramaC::find().map(|it| (it.path.clone(), Box::new(it) as _)),
    },
    Tool {
        name: "pat",
        purpose: "checks the CSP# model",
        how_to_get: "get PAT 3.5 under its own licence, and put PAT3.Console.exe on the PATH",
        find: || Pat::find().map(|it| (it.path.clone(), Box::new(it) as _)),
    },
    Tool {
        name: "fdr",
        purpose: "checks the CSPM model",
        how_to_get: "get FDR 4 under its own licence, and put refines on the PATH",
        find: || Fdr::find().map(|it| (it.path.clone(), Box::new(it) as _)),
    },
    Tool {
        name: "spin",
        purpose: "checks the Promela model, when `--engines` names it",
        how_to_get: "install the packages spin and gcc (`tools/setup test` does)",
        find: || Spin::find().map(|it| (it.path.clone(), Box::new(it) as _)),
    },
    Tool {
        name: "nusmv",
        purpose: "checks the SMV model, when `--engines` names it",
        how_to_get: "get NuSMV 2.5 or later, and put NuSMV on the PATH",
        find: || NuSmv::find().map(|it| (it.path.clone(), Box::new(it) as _)),
    },
];

impl Tool {
    pub fn advice(&self) -> String {
        format!("{}, or set {} to its path", self.how_to_get, process::variable(self.name))
    }
}

pub struct Roster {
    built_in: Vec<&'static str>,
    pub outside: Vec<Box<dyn Engine>>,
    /// It then gets every question, and not just those where it is likely to win.
    pub names_bdd: bool,
}

impl Roster {
    /// From the words of `--engines`. With none, it is `auto`.
    pub fn new(words: &[String]) -> Result<Self> {
        let words: Vec<_> = words.iter().map(|word| word.trim().to_lowercase()).collect();
        let has = |name: &str| words.iter().any(|word| word == name) || (words.is_empty() && name == "auto");
        let known = || ["auto", "builtin"].into_iter().chain(BUILT_IN).chain(TOOLS.iter().map(|tool| tool.name));
        if let Some(word) = words.iter().find(|word| known().all(|name| name != *word)) {
            let (nearest, all) = (nearest(word, known()).unwrap_or_default(), known().collect::<Vec<_>>().join(", "));
            return Err(Diagnostic::new(format!("there is no engine `{word}`"))
                .help(format!("did you mean `{nearest}`? The names are {all}"))
                .into());
        }
        let mut outside: Vec<Box<dyn Engine>> = Vec::new();
        for tool in &TOOLS {
            let is_spare = ["spin", "nusmv"].contains(&tool.name)
                || (tool.name == "frama-c" && outside.iter().any(|engine| engine.name() == "cbmc"));
            if has(tool.name) {
                let missing =
                    || Diagnostic::new(format!("the engine `{}` is not installed", tool.name)).help(tool.advice());
                outside.push((tool.find)().ok_or_else(missing)?.1);
            } else if has("auto") && !is_spare {
                outside.extend((tool.find)().map(|(_, engine)| engine));
            }
        }
        Ok(Self {
            built_in: BUILT_IN.into_iter().filter(|name| has("auto") || has("builtin") || has(name)).collect(),
            outside,
            names_bdd: has(bdd::NAME),
        })
    }

    /// The built-in engines that read only the spec.
    pub fn of_model() -> Self {
        Self { built_in: vec![prove::NAME, explore::NAME], outside: Vec::new(), names_bdd: false }
    }

    pub fn has(&self, built_in: &str) -> bool {
        self.built_in.contains(&built_in)
    }
}
