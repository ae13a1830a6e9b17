//! Tables: of requirements, of a glossary's terms, of costs, and of a variable's transitions.

use super::{
    id::{self, Id},
    language::{self, Language},
    outline::{Kind, Node},
    passage::Passage,
    pattern::Pattern,
};

/// The header is the first row.
pub fn nodes(rows: &[Vec<Passage>]) -> Vec<Node> {
    let header: Vec<_> =
        rows.iter().take(1).flatten().map(|cell| cell.without_emphasis().text.replace('`', "")).collect();
    let column = |title: fn(&Language) -> &Pattern| header.iter().position(|it| language::is(it, title));
    let picked = |kind, columns: Vec<Option<usize>>| {
        rows.iter().skip(1).filter_map(move |cells| {
            let cell = |column: &Option<usize>| column.and_then(|it| cells.get(it)).map(Passage::without_emphasis);
            let prose: Vec<_> = columns.iter().map(|it| cell(it).unwrap_or_default()).collect();
            let line = cells.iter().map(|cell| cell.line).max().filter(|_| !prose.iter().all(Passage::is_empty))?;
            Some(Node { line, prose, ..Node::new(kind, None, &Passage::default()) })
        })
    };
    let mut nodes = requirements(rows, column(|it| &it.layout.id_column), column(|it| &it.layout.requirement_column));
    if let (from @ Some(_), to @ Some(_)) = (column(|it| &it.layout.from_column), column(|it| &it.layout.to_column)) {
        nodes.extend(picked(Kind::Transition, vec![from, to]));
    }
    if let (function @ Some(_), cost @ Some(_)) =
        (column(|it| &it.layout.function_column), column(|it| &it.layout.cost_column))
    {
        nodes.extend(picked(Kind::Cost, vec![function, cost]));
    }
    let term = column(|it| &it.layout.term_column).unwrap_or(0);
    let meaning = column(|it| &it.layout.meaning_column).unwrap_or(usize::from(term == 0));
    nodes.extend(picked(Kind::Definition, vec![Some(term), Some(meaning), column(|it| &it.layout.function_column)]));
    nodes
}

fn requirements(rows: &[Vec<Passage>], id_column: Option<usize>, main_column: Option<usize>) -> Vec<Node> {
    let row = |(index, cells): (usize, &Vec<Passage>)| {
        let column = id_column.unwrap_or(0);
        let id = cells.get(column).and_then(id::whole).filter(|id| id_column.is_some() || id.is_conventional());
        let is_certain = |id: &Id| main_column.is_some() || (id_column.is_some() && id.is_certain);
        let mut node = Node::new(if index == 0 { Kind::Introduction } else { Kind::Row }, None, cells.first()?);
        node.id = id.map(|id| Id { is_certain: is_certain(&id), ..id });
        node.line = cells.iter().map(|cell| cell.line).max()?;
        node.prose.clear();
        let id_column = node.id.as_ref().map(|_| column);
        for (at, cell) in cells.iter().enumerate().filter(|(at, _)| Some(*at) != id_column) {
            let cell = Node::starting(Kind::Row, cell);
            node.id = node.id.or(cell.id.filter(|id| id.is_conventional() && cell.prose.iter().any(Passage::demands)));
            node.main_cell = node.main_cell.or(cell.prose.first().filter(|_| Some(at) == main_column).cloned());
            node.prose.extend(cell.prose.into_iter().filter(|it| !language::is(&it.text, |it| &it.layout.priority)));
            node.formal.extend(cell.formal);
        }
        Some(node)
    };
    rows.iter().enumerate().filter_map(row).collect()
}
