//! What the linked program says of itself: where its functions, variables and lines are.

use std::{collections::HashMap, error::Error, ops::Range, path::Path};

use gimli::{AttributeValue, EndianSlice, LittleEndian, Operation};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

use crate::spec::Source;

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'a> = gimli::UnitRef<'a, Reader<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

#[derive(Debug, Default)]
pub struct Image {
    /// All the static memory that can be written.
    pub data: Range<u64>,
    /// By C name, in the order of the source.
    pub functions: HashMap<String, Vec<Declared<Code>>>,
    pub statics: HashMap<String, Vec<Declared<Static>>>,
    pub locals: HashMap<String, Vec<Declared<Local>>>,
    /// The addresses of those that are not static, the runtime's included.
    pub symbols: HashMap<String, u64>,
    /// It has unions, bit-fields, floating point, thread-local variables or constructors. The spec may hold these in
    /// another form than the compiled C does.
    pub is_unusual: bool,
    /// All symbols, by address.
    labels: Vec<Label>,
    /// By address. Line 0 marks code that has no line.
    lines: Vec<(u64, Source)>,
}

/// A symbol, as it can be found again when the same objects are linked to another runtime.
#[derive(Debug)]
pub struct Label {
    pub name: String,
    pub is_global: bool,
    /// How many like it come before it.
    pub rank: usize,
    pub address: u64,
}

#[derive(Debug)]
pub struct Declared<T> {
    pub source: Source,
    pub it: T,
}

#[derive(Clone, Copy, Debug)]
pub struct Code {
    pub address: u64,
    /// How many structs and unions it takes and returns by value.
    pub aggregates: usize,
    pub parameters: usize,
}

#[derive(Debug)]
pub struct Static {
    /// The function that a static local is in.
    pub function: Option<String>,
    pub address: u64,
    pub size: u64,
}

#[derive(Debug)]
pub struct Local {
    /// Its function's instructions.
    pub code: Range<u64>,
    /// From the frame pointer.
    pub offset: i64,
}

/// The function whose variables are being read.
struct Scope {
    name: Option<String>,
    /// `None` if its variables are not found from the frame pointer.
    code: Option<Range<u64>>,
}

impl Image {
    pub fn read(bytes: &[u8]) -> Result<Self, Box<dyn Error>> {
        let file = object::File::parse(bytes)?;
        let written = [SectionKind::Data, SectionKind::UninitializedData];
        let sections = file.sections().filter(|section| written.contains(&section.kind()));
        let data = sections.map(|section| section.address()..section.address() + section.size());
        let data = data.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let symbols = file.symbols().filter(|symbol| symbol.is_global());
        let symbols = symbols.filter_map(|it| Some((it.name().ok()?.into(), it.address()))).collect();
        let sizes: HashMap<_, _> =
            file.symbols().filter(|it| it.size() > 0).map(|symbol| (symbol.address(), symbol.size())).collect();
        let mut image = Self { data, symbols, labels: labels(&file), ..Self::default() };
        let lists = [".init_array", ".fini_array"].iter().filter_map(|name| file.section_by_name(name));
        let clangs_own = image.labels.iter().filter(|label| label.name.contains(".module_ctor")).count();
        image.is_unusual = lists.map(|list| list.size() / 8).sum::<u64>() > clangs_own as u64
            || image.thread_locals().next().is_some();

        let dwarf = gimli::Dwarf::load(|id| {
            let bytes = file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
            bytes.map(|bytes| Reader::new(bytes, LittleEndian))
        })?;
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            image.read_unit(unit.unit_ref(&dwarf), &sizes)?;
        }
        image.lines.sort_by_key(|(address, _)| *address);
        Ok(image)
    }

    /// The line of the instruction that ends at this address.
    pub fn line_before(&self, address: u64) -> Option<&Source> {
        let (_, source) = self.lines[..self.lines.partition_point(|(start, _)| *start < address)].last()?;
        Some(source).filter(|source| source.line > 0)
    }

    /// The instructions that come from these lines of the file.
    pub fn code_of(&self, is_wanted: impl Fn(&Source) -> bool) -> impl Iterator<Item = Range<u64>> {
        self.lines.windows(2).filter(move |pair| is_wanted(&pair[0].1)).map(|pair| pair[0].0..pair[1].0)
    }

    /// The last symbol that starts at or before this address.
    pub fn label_at(&self, address: u64) -> Option<&Label> {
        self.labels[..self.labels.partition_point(|label| label.address <= address)].last()
    }

    /// By C name.
    pub fn thread_locals(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().filter_map(|label| label.name.strip_prefix("__emutls_v.")).flat_map(|name| name.split('.'))
    }

    fn read_unit(&mut self, unit: Unit, sizes: &HashMap<u64, u64>) -> gimli::Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let header = program.header();
        let files = header.file_names().iter().map(|file| {
            let folder = file.directory(header).map(|folder| text(unit, folder)).unwrap_or_default();
            let path = Path::new(&folder).join(text(unit, file.path_name()));
            Source::new(&path.strip_prefix(".").unwrap_or(&path).to_string_lossy(), 0)
        });
        let files: Vec<_> = files.collect();
        // DWARF 4 counts files from 1.
        let source = |file: u64, line: u64| {
            let file = files.get((file as usize).wrapping_sub(1))?;
            Some(Source { line: line as u32, ..file.clone() })
        };
        let mut rows = program.clone().rows();
        while let Some((_, row)) = rows.next_row()? {
            let line = if row.end_sequence() { Some(0) } else { row.line().map(u64::from) };
            self.lines.extend(line.and_then(|line| Some((row.address(), source(row.file_index(), line)?))));
        }

        let (mut entries, mut scope) = (unit.entries(), None);
        while let Some(entry) = entries.next_dfs()? {
            let number = |attribute| entry.attr(attribute).and_then(|it| it.udata_value());
            let name = entry.attr_value(gimli::DW_AT_name).map(|name| text(unit, name));
            let code = code(entry);
            if entry.depth() == 1 {
                let framed = operation(unit, entry, gimli::DW_AT_frame_base)
                    == Some(Operation::Register { register: gimli::X86_64::RBP });
                let function = Scope { name: name.clone(), code: code.clone().filter(|_| framed) };
                scope = (entry.tag() == gimli::DW_TAG_subprogram).then_some(function);
            }
            let declared = number(gimli::DW_AT_decl_file).zip(number(gimli::DW_AT_decl_line));
            let source = declared.and_then(|(file, line)| source(file, line));
            self.is_unusual |= is_unusual(entry, source.as_ref());
            let (Some(name), Some(source)) = (name, source) else { continue };
            match (code, operation(unit, entry, gimli::DW_AT_location), &scope) {
                (Some(code), ..) if entry.tag() == gimli::DW_TAG_subprogram => {
                    let it = function(unit, entry, code.start)?;
                    self.functions.entry(name).or_default().push(Declared { source, it });
                }
                (_, Some(Operation::Address { address }), _) => {
                    let function = scope.as_ref().and_then(|scope| scope.name.clone());
                    let it = Static { function, address, size: sizes.get(&address).copied().unwrap_or(0) };
                    self.statics.entry(name).or_default().push(Declared { source, it });
                }
                (_, Some(Operation::FrameOffset { offset }), Some(Scope { code: Some(code), .. })) => {
                    let it = Local { code: code.clone(), offset };
                    self.locals.entry(name).or_default().push(Declared { source, it });
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn text<'a>(unit: Unit<'a>, value: AttributeValue<Reader<'a>>) -> String {
    unit.attr_string(value).map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
}

fn code(entry: &Entry) -> Option<Range<u64>> {
    let AttributeValue::Addr(start) = entry.attr_value(gimli::DW_AT_low_pc)? else { return None };
    Some(start..start + entry.attr(gimli::DW_AT_high_pc)?.udata_value()?)
}

fn labels(file: &object::File) -> Vec<Label> {
    let mut counts = HashMap::new();
    let labels = file.symbols().filter_map(|symbol| {
        let (name, is_global) = (symbol.name().ok().filter(|name| !name.is_empty())?, symbol.is_global());
        let rank = *counts.entry((name, is_global)).and_modify(|count| *count += 1).or_insert(0);
        (symbol.size() > 0).then(|| Label { name: name.into(), is_global, rank, address: symbol.address() })
    });
    let mut labels: Vec<_> = labels.collect();
    labels.sort_by_key(|label| label.address);
    labels
}

/// The system's own unions, such as `pthread_mutex_t`, are never looked into.
fn is_unusual(entry: &Entry, source: Option<&Source>) -> bool {
    let is_users = source.is_some_and(|source| !source.file.starts_with("/usr/"));
    entry.attr_value(gimli::DW_AT_encoding) == Some(AttributeValue::Encoding(gimli::DW_ATE_float))
        || is_users && (entry.tag() == gimli::DW_TAG_union_type || entry.attr(gimli::DW_AT_bit_size).is_some())
}

fn function<'a>(unit: Unit<'a>, entry: &Entry<'a>, address: u64) -> gimli::Result<Code> {
    let mut code = Code { address, aggregates: is_aggregate(unit, entry)?.into(), parameters: 0 };
    let mut tree = unit.entries_tree(Some(entry.offset()))?;
    let mut children = tree.root()?.children();
    while let Some(child) = children.next()? {
        if child.entry().tag() == gimli::DW_TAG_formal_parameter {
            code.parameters += 1;
            code.aggregates += usize::from(is_aggregate(unit, child.entry())?);
        }
    }
    Ok(code)
}

/// Whether the entry's type is a struct or a union.
fn is_aggregate<'a>(unit: Unit<'a>, entry: &Entry<'a>) -> gimli::Result<bool> {
    let Some(AttributeValue::UnitRef(offset)) = entry.attr_value(gimli::DW_AT_type) else { return Ok(false) };
    let ty = unit.entry(offset)?;
    match ty.tag() {
        gimli::DW_TAG_typedef | gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type => is_aggregate(unit, &ty),
        tag => Ok(tag == gimli::DW_TAG_structure_type || tag == gimli::DW_TAG_union_type),
    }
}

/// The attribute's expression, if it is a single operation.
fn operation<'a>(unit: Unit<'a>, entry: &Entry<'a>, attribute: gimli::DwAt) -> Option<Operation<Reader<'a>>> {
    let mut operations = entry.attr_value(attribute)?.exprloc_value()?.operations(unit.encoding());
    let first = operations.next().ok()?;
    first.filter(|_| matches!(operations.next(), Ok(None)))
}
