//! The edits of a fused kernel's step, as text to put round its tokens. `templates/held.cl.tera` defines the macros.
//!
//! No replacement of a value starts with `(`. After a cast to a vector, that would be read as the vector's lanes. And each
//! comma is within parentheses, since a driver's built-in functions may be macros.

use rustc_hash::FxHashMap;

use crate::source::{ImageKind, Site, Store, TokenAt, Unit, sym};
use crate::work::{Edit, FusedKernel};

#[derive(Default)]
pub(super) struct Splice {
    pub before: String,
    /// The token is the name of a call. This stands for it and its `(`.
    pub call: Option<String>,
    /// The token is a loop's counter, and is written twice: `before` it, this, and then it again.
    pub between: Option<&'static str>,
    pub after: String,
}

pub(super) type Splices = FxHashMap<usize, Splice>;

/// `number` is that of the fused kernel's case.
pub(super) fn splices(unit: &Unit, fused_kernel: &FusedKernel<usize>, number: usize, step: usize) -> Splices {
    let mut splices = Splices::default();
    let text = |at: TokenAt| unit.tokens.text(unit.tokens.list[at as usize]);
    for &edit in &fused_kernel.steps[step].edits {
        match edit {
            Edit::Access { site, held, at } => {
                let (scalar, place) =
                    (fused_kernel.held[held].scalar, format!("UK_HELD({number})->temporary{held} + {at}"));
                let (name, call) = match site {
                    Site::Element { first, last, lanes } => {
                        let lanes = if lanes > 1 { lanes.to_string() } else { String::new() };
                        // The access is left in, but only as an address, since it may hold an increment.
                        let after = format!("), (__private {scalar}{lanes} *)({place}))]");
                        let is_stored =
                            fused_kernel.held[held].is_kept && fused_kernel.steps[step].writes.contains(&held);
                        let before = match is_stored {
                            true => format!(" 0[(UK_HELD({number})->target{held} = (__global void *)&("),
                            false => " 0[((void)&(".into(),
                        };
                        wrap(&mut splices, [first, last], &before, &after);
                        continue;
                    }
                    Site::Load(name) => (name, format!("UK_HELD_LOAD({}, {place}, ", text(name))),
                    Site::Store(name) => (name, format!("UK_HELD_STORE({}, {place}, ", text(name))),
                    Site::ReadPixel(name) => {
                        (name, format!("UK_HELD_READ{}({scalar}4, {place}, ", ends_of_arguments(unit, name).len()))
                    }
                    Site::WritePixel(name) => (name, format!("UK_HELD_WRITE({scalar}4, {place}, ")),
                    Site::Other => continue,
                };
                replace_call(&mut splices, unit, name, call);
            }
            Edit::Query { name, kind, size: [x, y, z] } => {
                let answer = match text(name) {
                    "get_image_width" => format!("int, ({x})"),
                    "get_image_height" => format!("int, ({y})"),
                    "get_image_depth" => format!("int, ({z})"),
                    _ if kind == ImageKind::Image3d => format!("int4, ({x}, {y}, {z}, 0)"),
                    _ => format!("int2, ({x}, {y})"),
                };
                replace_call(&mut splices, unit, name, format!("UK_HELD_QUERY({answer}, "));
            }
            Edit::Prefetch { tokens } => wrap(&mut splices, tokens, " 0[UK_PREFETCH_NEXT(&(", "))]"),
            Edit::Round { test } => {
                wrap(&mut splices, test, &format!("UK_ROUND(UK_HELD({number}), {step}, "), ")");
                splices.entry(test[0] as usize).or_default().between = Some(", ");
            }
        }
    }
    splices
}

/// Points each store at the private struct of this case, which `templates/compiled/deferred.cl.tera` defines.
pub(super) fn deferring_splices(stores: &[Store], case: usize) -> Splices {
    let mut splices = Splices::default();
    for (number, store) in stores.iter().enumerate() {
        wrap(&mut splices, store.tokens, &format!(" 0[uk_defer{case}_{number}(uk_self, (__global void *)&("), "))]");
    }
    splices
}

fn wrap(splices: &mut Splices, [first, last]: [TokenAt; 2], before: &str, after: &str) {
    splices.entry(first as usize).or_default().before.push_str(before);
    splices.entry(last as usize).or_default().after.push_str(after);
}

/// Each argument gets parentheses, since a macro would split it at a comma within braces.
fn replace_call(splices: &mut Splices, unit: &Unit, name: TokenAt, start: String) {
    splices.entry(name as usize).or_default().call = Some(start + "(");
    for end in ends_of_arguments(unit, name) {
        let is_last = unit.tokens.list[end as usize].symbol != sym::COMMA;
        wrap(splices, [end; 2], ")", if is_last { "" } else { "(" });
    }
}

/// The `,` or the `)` after each argument of the call with this name.
fn ends_of_arguments(unit: &Unit, name: TokenAt) -> Vec<TokenAt> {
    let (mut depth, mut ends) = (0, Vec::new());
    for (at, token) in (name + 2..).zip(&unit.tokens.list[name as usize + 2..]) {
        match token.symbol {
            sym::LPAREN | sym::LBRACKET | sym::LBRACE => depth += 1,
            sym::RPAREN | sym::RBRACKET | sym::RBRACE if depth > 0 => depth -= 1,
            sym::COMMA if depth == 0 => ends.push(at),
            sym::RPAREN => {
                ends.push(at);
                break;
            }
            _ => {}
        }
    }
    ends
}
