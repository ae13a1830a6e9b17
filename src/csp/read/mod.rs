//! The CSP# reader: text to a [`Model`], or the mistakes in it.

mod assertions;
mod declarations;
mod expressions;
mod files;
mod parser;
mod processes;
mod statements;
mod token;

use std::path::Path;

use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};

use self::{declarations::Declaration, files::Files, parser::Parser};
use super::syntax::{Composition, Kind, Model};
use crate::error::{Error, Result};

const MAX_PROBLEMS: usize = 20;

/// Reads the files that it includes too.
pub fn read(path: &Path) -> Result<Model> {
    model_of(&Files::read(path)?)
}

/// For a model that includes nothing.
pub fn parse(name: &str, text: &str) -> Result<Model> {
    let mut files = Files::default();
    files.add(name, text.into());
    model_of(&files)
}

fn model_of(files: &Files) -> Result<Model> {
    let mut parser = Parser::new(files.tokens()?, Model { files: files.names.clone(), ..Model::default() });
    let mut problems = Vec::new();
    for (declaration, position) in parser.outline().map_err(|problem| *problem)? {
        parser.position = position;
        let Err(problem) = parser.declaration(declaration) else { continue };
        if !problems.contains(&*problem) {
            problems.push(*problem);
        }
        // Every use of that variable would be one more.
        if declaration == Declaration::Storage || problems.len() == MAX_PROBLEMS {
            break;
        }
    }
    Error::unless_empty(problems)?;
    mark_respawning(&mut parser.model);
    Ok(parser.model)
}

fn mark_respawning(model: &mut Model) {
    let calls = model.nodes.iter().filter_map(|node| match node.kind {
        Kind::Call(callee, _) => Some((node.owner.0, callee)),
        _ => None,
    });
    let mut cycle_of = vec![0; model.definitions.len()];
    for (cycle, definitions) in kosaraju_scc(&DiGraphMap::<usize, ()>::from_edges(calls)).into_iter().enumerate() {
        definitions.into_iter().for_each(|definition| cycle_of[definition] = cycle);
    }
    let mut calls_back = Vec::with_capacity(model.nodes.len());
    for node in &model.nodes {
        calls_back.push(match node.kind {
            Kind::Call(callee, _) => cycle_of[callee] == cycle_of[node.owner.0],
            _ => node.kind.operands().iter().any(|operand| calls_back[operand.node.0 as usize]),
        });
    }
    let used =
        model.nodes.iter().flat_map(|node| node.kind.operands()).chain(model.definitions.iter().map(|it| it.body));
    let respawning = used.filter(|&process| {
        calls_back[process.node.0 as usize]
            && matches!(model.node(process).kind, Kind::Compose(Composition::Interleave, ..))
    });
    model.respawning = respawning.map(|process| process.shape).collect();
}
