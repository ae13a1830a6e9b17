//! Which functions a run starts from: `main`, or a library's API.

use std::{collections::HashSet, fs, path::Path};

use itertools::Itertools;
use petgraph::{algo::condensation, graph::DiGraph};

use super::{
    facts::Facts,
    tree::{RoutineId, Tree},
};
use crate::{
    error::{Diagnostic, Result, nearest},
    spec::{FunctionId, Origin, Role, Source},
};

/// In the order of their definitions.
pub fn entry_points(origin: &Origin, tree: &Tree, facts: &Facts) -> Result<Vec<(RoutineId, Role)>> {
    if !origin.api.is_empty() {
        return stated_api(origin, tree);
    }
    let mut exported: Vec<_> = (tree.routines.iter())
        .filter(|(_, routine)| !routine.is_static && routine.source.line > 0)
        .filter_map(|(id, routine)| Some((id, routine.body.as_ref().filter(|body| !body.is_header_inline)?)))
        .collect();
    if let Some(&(main, _)) = exported.iter().find(|(id, _)| &*tree.routines[*id].name == "main") {
        return Ok(vec![(main, Role::Main)]);
    }
    let serving = serving_files(tree, facts, origin.files.len());
    exported.retain(|(id, body)| {
        let routine = &tree.routines[*id];
        !serving.contains(&body.unit) && !routine.is_constructor && !routine.is_destructor
    });
    exported.sort_by_key(|(_, body)| body.block);
    if exported.is_empty() && !tree.routines.values().any(|routine| routine.is_handler) {
        let file = Source::new(origin.files.first().map_or("", String::as_str), 0);
        return Err(Diagnostic::at(&file, "there is no function to verify: no `main`, and none that is not `static`")
            .help("give the C file that defines the API, and check that no `#if` leaves it out")
            .into());
    }
    Ok(exported.into_iter().map(|(id, _)| (id, Role::Api)).collect())
}

/// Makes each handler an entry point, and gives the functions of the spec that they will be.
pub fn add_handlers(tree: &Tree, entry_points: &mut Vec<(RoutineId, Role)>) -> Vec<FunctionId> {
    let handlers = tree.routines.iter().filter(|(_, routine)| routine.is_handler && routine.body.is_some());
    let add = |(id, _)| {
        let position = entry_points.iter().position(|(other, _)| *other == id).unwrap_or(entry_points.len());
        entry_points.extend((position == entry_points.len()).then_some((id, Role::Api)));
        FunctionId::from_u32(position as u32)
    };
    handlers.map(add).collect()
}

/// The functions that `--api` names, and those that its headers declare.
fn stated_api(origin: &Origin, tree: &Tree) -> Result<Vec<(RoutineId, Role)>> {
    let defined = || tree.routines.iter().filter(|(_, routine)| routine.body.is_some() && routine.source.line > 0);
    let mut api = Vec::new();
    for wanted in &origin.api {
        let (path, before) = (fs::canonicalize(wanted).ok(), api.len());
        let is_wanted = |header: &&crate::spec::Name| {
            Path::new(&***header).ends_with(wanted) || (path.is_some() && fs::canonicalize(&***header).ok() == path)
        };
        let headers: Vec<_> = defined().flat_map(|(_, routine)| &routine.headers).unique().filter(is_wanted).collect();
        api.extend(
            defined().filter(|(_, it)| *it.name == **wanted || it.headers.iter().any(|it| headers.contains(&it))),
        );
        if api.len() > before {
            continue;
        }
        let problem = if wanted.contains(['.', '/']) {
            Diagnostic::at(
                &Source::new(wanted, 0),
                "--api names this header, but the C defines no function that it declares",
            )
            .help("name a header that the C files include")
        } else {
            let nearest = nearest(wanted, defined().map(|(_, routine)| &*routine.name));
            Diagnostic::new(format!("--api names `{wanted}`, which none of the C files defines"))
                .help(nearest.map_or("give the file that defines it".into(), |name| format!("did you mean `{name}`?")))
        };
        return Err(problem.into());
    }
    api.sort_by_key(|(_, routine)| routine.is_static);
    let api = api.into_iter().unique_by(|(_, routine)| &routine.name);
    Ok(api.sorted_by_key(|(_, it)| it.body.as_ref().map(|body| body.block)).map(|(id, _)| (id, Role::Api)).collect())
}

/// The files that another one calls into, and that do not call back.
fn serving_files(tree: &Tree, facts: &Facts, count: usize) -> HashSet<usize> {
    let mut graph = DiGraph::<usize, ()>::new();
    let nodes: Vec<_> = (0..count).map(|unit| graph.add_node(unit)).collect();
    let file =
        |id: RoutineId| tree.routines[id].body.as_ref().filter(|it| !it.is_header_inline).map(|it| nodes[it.unit]);
    for (caller, from) in tree.routines.keys().filter_map(|id| Some((id, file(id)?))) {
        // A callback is not a call into the file that defines it.
        let direct = facts.routines[caller].callees.iter().filter(|callee| !facts.pointed_to.contains(callee));
        for to in direct.filter_map(|&callee| file(callee)) {
            graph.update_edge(from, to, ());
        }
    }
    let groups = condensation(graph, true);
    groups.raw_edges().iter().flat_map(|edge| groups[edge.target()].iter().copied()).collect()
}
