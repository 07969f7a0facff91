//! Reading Ising and QUBO models from lists of couplings. A state's weight is exp(−β · energy).

use super::labels::{Labels, Numbering};
use super::scanner::{Scanner, is_comment, whole};
use super::weight::MAX_LN_SPAN;
use super::{Format, MAX_DECLARED_VARIABLES, ModelFile, ReadOptions};
use crate::{Error, Model, Result};

/// The two values that each variable of a coupling list takes, as states 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vartype {
    /// −1 and +1.
    Spin,
    /// 0 and 1.
    Binary,
}

/// A term of the energy. It is linear if both ends are one variable.
struct Term {
    ends: [usize; 2],
    value: f64,
    line: u64,
}

pub(super) fn read_coo(scanner: &mut Scanner<'_>, options: &ReadOptions) -> Result<ModelFile> {
    let beta = beta(scanner, options, Format::Coo)?;
    let (mut terms, mut vartype) = (Vec::new(), options.vartype);
    while scanner.advance()? {
        if !is_comment(scanner.token()) {
            terms.push(read_term(scanner)?);
        } else if let Some(stated) = read_vartype(scanner)?
            && let Some(other) = vartype.replace(stated).filter(|&other| other != stated)
        {
            return Err(scanner.fault(format!("the vartype here is {stated:?}, but it was already given as {other:?}")));
        }
    }
    let vartype = vartype.ok_or_else(|| {
        let cause = format!("{} has no \"# vartype=\" line, so say whether it is spin or binary", scanner.name());
        Error::invalid("vartype", cause)
    })?;
    let (variables, numbering) = renumber(&mut terms);
    build(scanner, &terms, variables, numbering, vartype, beta, Format::Coo)
}

pub(super) fn read_qbsolv(scanner: &mut Scanner<'_>, options: &ReadOptions) -> Result<ModelFile> {
    let beta = beta(scanner, options, Format::Qbsolv)?;
    if !scanner.advance_past_comments()? || !scanner.token().eq_ignore_ascii_case(b"p") {
        return Err(scanner.unexpected("the header \"p qubo\""));
    }
    scanner.field("qubo", |kind| kind.eq_ignore_ascii_case(b"qubo").then_some(()))?;
    scanner.field("the topology", |_| Some(()))?;
    let bound = scanner.field("the bound on node numbers", whole)?;
    let nodes = scanner.field("the number of nodes", whole)?;
    let couplers = scanner.field("the number of couplers", whole)?;
    scanner.end_line()?;

    let mut terms = read_terms(scanner, 0..bound)?;
    let linear = terms.iter().filter(|term| term.ends[0] == term.ends[1]).count();
    if (linear, terms.len() - linear) != (nodes, couplers) {
        return Err(scanner.fault(format!(
            "the header declares {nodes} nodes and {couplers} couplers, but the file has {linear} and {}",
            terms.len() - linear
        )));
    }
    if let Some(Term { ends: [i, j], line, .. }) = first_repeat(&terms) {
        return Err(scanner.fault_at(*line, format!("the pair {i} {j} is listed twice, but qbsolv allows each once")));
    }
    let (variables, numbering) = renumber(&mut terms);
    build(scanner, &terms, variables, numbering, Vartype::Binary, beta, Format::Qbsolv)
}

pub(super) fn read_gset(scanner: &mut Scanner<'_>, options: &ReadOptions) -> Result<ModelFile> {
    let beta = beta(scanner, options, Format::Gset)?;
    let vertices = scanner.whole(|| "the number of vertices")?;
    if vertices > MAX_DECLARED_VARIABLES {
        return Err(
            scanner.fault(format!("{vertices} vertices are declared, but the limit is {MAX_DECLARED_VARIABLES}"))
        );
    }
    let edges = scanner.field("the number of edges", whole)?;
    scanner.end_line()?;

    let mut terms = read_terms(scanner, 1..vertices + 1)?;
    if terms.len() != edges {
        return Err(scanner.fault(format!("the header declares {edges} edges, but the file has {}", terms.len())));
    }
    if let Some(Term { ends: [vertex, _], line, .. }) = terms.iter().find(|term| term.ends[0] == term.ends[1]) {
        return Err(scanner.fault_at(
            *line,
            format!(
                "vertex {vertex} has a loop, which some programs read as a field and others ignore; \
             write fields in a dimod COO list"
            ),
        ));
    }
    let warning = first_repeat(&terms).map(|Term { ends: [i, j], line, .. }| {
        format!("line {line} repeats the edge {i} {j}; the weights of repeated edges were added")
    });
    terms.iter_mut().for_each(|term| term.ends = term.ends.map(|end| end - 1));
    let file = build(scanner, &terms, vertices, Numbering::FromOne, Vartype::Spin, beta, Format::Gset)?;
    Ok(ModelFile { warnings: warning.into_iter().collect(), ..file })
}

fn beta(scanner: &Scanner<'_>, options: &ReadOptions, format: Format) -> Result<f64> {
    match options.beta {
        Some(beta) if beta.is_finite() => Ok(beta),
        Some(beta) => Err(Error::invalid("beta", format!("{beta} is not finite"))),
        None => {
            let cause =
                format!("none was given, but {} is {format}, which holds energies and needs one", scanner.name());
            Err(Error::invalid("beta", cause))
        }
    }
}

/// Reads the rest of a comment, which may state the vartype.
fn read_vartype(scanner: &mut Scanner<'_>) -> Result<Option<Vartype>> {
    let mut comment = scanner.token().to_ascii_lowercase();
    while comment.len() < 200 && scanner.advance_in_line()? {
        comment.extend(scanner.token().to_ascii_lowercase());
    }
    scanner.skip_line()?;
    let comment = String::from_utf8_lossy(&comment);
    match comment.split_once("vartype=").or(comment.split_once("vartype:")) {
        None => Ok(None),
        Some((_, kind)) if kind.starts_with("spin") => Ok(Some(Vartype::Spin)),
        Some((_, kind)) if kind.starts_with("binary") => Ok(Some(Vartype::Binary)),
        Some((_, kind)) => Err(scanner.fault(format!("found the vartype {kind:?}, but expected SPIN or BINARY"))),
    }
}

fn read_terms(scanner: &mut Scanner<'_>, labels: std::ops::Range<usize>) -> Result<Vec<Term>> {
    let mut terms = Vec::new();
    while scanner.advance_past_comments()? {
        let term = read_term(scanner)?;
        if let Some(end) = term.ends.iter().find(|end| !labels.contains(end)) {
            let (first, count) = (labels.start, labels.len());
            return Err(
                scanner.fault(format!("found the label {end}, but the header allows {count}, numbered from {first}"))
            );
        }
        terms.push(term);
    }
    Ok(terms)
}

/// Reads the line that starts with the latest token.
fn read_term(scanner: &mut Scanner<'_>) -> Result<Term> {
    let first = whole(scanner.token()).ok_or_else(|| scanner.unexpected("a line of two labels and a value"))?;
    let second = scanner.field("a second label", whole)?;
    let value =
        scanner.field("a finite value", |token| fast_float2::parse(token).ok().filter(|x: &f64| x.is_finite()))?;
    let line = scanner.line();
    scanner.end_line()?;
    Ok(Term { ends: [first, second], value, line })
}

fn first_repeat(terms: &[Term]) -> Option<&Term> {
    let pair = |term: &Term| (term.ends[0].min(term.ends[1]), term.ends[0].max(term.ends[1]));
    let mut pairs: Vec<_> = terms.iter().map(pair).collect();
    pairs.sort_unstable();
    let repeated = pairs.windows(2).find(|two| two[0] == two[1])?[0];
    terms.iter().filter(|term| pair(term) == repeated).nth(1)
}

/// Numbers the labels that occur from 0, in ascending order: a label that is skipped is no variable.
fn renumber(terms: &mut [Term]) -> (usize, Numbering) {
    let ends = || terms.iter().flat_map(|term| term.ends);
    let Some(highest) = ends().max() else { return (0, Numbering::OfModel) };
    let labels: Vec<usize> = if highest <= 2 * terms.len() {
        let mut occurs = vec![false; highest + 1];
        ends().for_each(|label| occurs[label] = true);
        (0..=highest).filter(|&label| occurs[label]).collect()
    } else {
        let mut labels: Vec<usize> = ends().collect();
        labels.sort_unstable();
        labels.dedup();
        labels
    };
    let contiguous = highest - labels[0] == labels.len() - 1;
    let index = |label| if contiguous { label - labels[0] } else { labels.partition_point(|&lower| lower < label) };
    terms.iter_mut().for_each(|term| term.ends = term.ends.map(index));
    (labels.len(), if contiguous && labels[0] == 0 { Numbering::OfModel } else { Numbering::Listed(labels.into()) })
}

fn build(
    scanner: &Scanner<'_>,
    terms: &[Term],
    variables: usize,
    numbering: Numbering,
    vartype: Vartype,
    beta: f64,
    format: Format,
) -> Result<ModelFile> {
    let limit = if vartype == Vartype::Spin { MAX_LN_SPAN / 2.0 } else { MAX_LN_SPAN };
    if let Some(Term { value, line, .. }) = terms.iter().find(|term| (beta * term.value).abs() > limit) {
        return Err(scanner.fault_at(*line, format!("beta times {value:e} must lie within ±{limit}; lower beta")));
    }
    let mut builder = Model::builder();
    builder.variables(variables, 2)?;
    for &Term { ends: [i, j], value, line } in terms {
        let ln = -beta * value;
        let added = match (vartype, i == j) {
            (Vartype::Spin, true) => builder.log_factor(&[i], &[-ln, ln]),
            (Vartype::Spin, false) => builder.log_factor(&[i, j], &[ln, -ln, -ln, ln]),
            (Vartype::Binary, true) => builder.log_factor(&[i], &[0.0, ln]),
            (Vartype::Binary, false) => builder.log_factor(&[i, j], &[0.0, 0.0, 0.0, ln]),
        };
        added.map_err(|error| scanner.fault_at(line, error))?;
    }
    let model = builder.build();
    let labels = Labels::new(&model, numbering, vartype == Vartype::Spin);
    Ok(ModelFile { labels, ..ModelFile::plain(model, format) })
}
