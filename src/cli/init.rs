//! `bimap init`

use std::path::PathBuf;

use serde_json::json;

use super::{Options, inputs::Inputs, out, signals};
use crate::{
    error::Result,
    extract::draft::Topic,
    integrate::{draft::Draft, roster::Roster},
    report::text::plain,
    templates::Generated,
};

pub fn run(files: &[PathBuf], options: &Options) -> Result<()> {
    let origin = options.origin(&Inputs::sort(files)?.only_c("init")?);
    let mut plan = options.plan(Roster::of_model());
    let draft = Draft::of(&origin, &mut plan)?;
    let text = draft.text(&plan)?;
    signals::refuse_if_stopped()?;
    let name = out::vacant_name(&options.out, "req", "md");
    let written = out::write(&options.out, &[Generated { name, text }], &[], files)?.concat();

    let assumptions = draft.kept.iter().filter(|(topic, _)| *topic == Topic::Assumption).count();
    let (requirements, doubted) = (draft.kept.len() - assumptions, draft.doubted.len());
    let text = || {
        let counts =
            format!("assumptions: {assumptions}; requirements: {requirements}; not true of every run: {doubted}");
        let advice = "It describes the code as it is, bugs included. Review it, then copy it beside the code.";
        format!("wrote {} ({counts})\n{advice}\n", plain(&written))
    };
    options.print(text, || json!({ "files": [written], "assumptions": assumptions, "requirements": requirements, "doubted": draft.doubted }));
    Ok(())
}
