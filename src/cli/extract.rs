//! `bimap extract`

use std::path::PathBuf;

use serde_json::json;

use super::{
    Options,
    export::{Exports, annotations},
    inputs::Inputs,
    warn,
};
use crate::{
    error::{Diagnostic, Result},
    extract::Extraction,
    report::{self, text::plain},
    spec::{Spec, yaml},
    templates::Generated,
};

pub fn run(files: &[PathBuf], options: &Options) -> Result<()> {
    let inputs = Inputs::sort(files)?;
    if inputs.spec.is_some() {
        return Err(Diagnostic::new("`extract` makes a spec, and reads none")
            .help("give the spec to `verify`, `up` or `down`")
            .into());
    }
    let Extraction { spec, any_length, warnings, readings, .. } = inputs.extract(options)?;
    let whole = any_length.as_ref().unwrap_or(&spec);
    let mut exports = Exports::of(whole, &annotations(whole, options)?, options)?;
    exports.files.insert(0, spec_file(whole, options));
    let written = exports.write(&spec, files, options)?;
    warn(&[warnings, exports.refusals].concat());

    let guesses: Vec<_> = spec.assumptions.iter().filter(|it| it.source.is_none()).map(|it| &it.text).collect();
    let text = || {
        let sentences =
            readings.iter().flat_map(|it| [format!("{}: {}", it.id, it.text), format!("    {}", it.formal)]);
        let lines = sentences
            .chain(guesses.iter().map(|guess| format!("guessed: {guess}")))
            .chain([format!("wrote {}", written.join(", "))]);
        lines.map(|line| plain(&line) + "\n").collect()
    };
    let sentences = readings.iter().map(
        |it| json!({ "id": it.id, "source": report::Source::from(&it.source), "text": it.text, "reading": it.formal }),
    );
    options.print(text, || json!({ "sentences": sentences.collect::<Vec<_>>(), "guesses": guesses, "files": written }));
    Ok(())
}

pub fn spec_file(spec: &Spec, options: &Options) -> Generated {
    Generated { name: "spec.yaml".into(), text: options.timed("spec", || yaml::write(spec)) }
}
