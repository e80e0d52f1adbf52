//! Finds the macros, tests, snapshots and docs of a file without compiling any of them.

use std::sync::Arc;

use super::syntax::scan::{Tag, Tags, word_at};
use super::syntax::tree::Source;
use crate::diagnostic::{Place, Result, SourceFile};

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: String,
    pub name: String,
    /// From the start of its opening tag to the end of its closing one.
    pub whole: Place,
    /// Between the tags, less the white space that they trim.
    pub body: Place,
}

/// The blocks of these kinds. As in dbt, they may not be nested, nor stand under an `if` or `for`,
/// and whatever lies between them is ignored.
pub fn blocks(file: &Arc<SourceFile>, kinds: &[&str]) -> Result<Vec<Block>> {
    let source = Source::new(&file.text, &Place::whole(file));
    let mut tags = Tags::new(&file.text, &source);
    let mut found = Vec::new();
    let mut open: Option<(&str, Tag)> = None;
    let mut control_flow: Vec<(&str, Tag)> = Vec::new();
    let unclosed = |(kind, tag): &(&str, Tag)| source.unclosed(kind, tag.head());
    while let Some(tag) = tags.next_tag()? {
        let Some(keyword) = tag.keyword else { continue };
        let closes = keyword.strip_prefix("end");
        if matches!(keyword, "if" | "for") {
            control_flow.push((keyword, tag));
        } else if let Some(closes @ ("if" | "for")) = closes {
            match control_flow.pop() {
                Some((kind, _)) if kind == closes => {}
                Some(other) => {
                    return Err(unclosed(&other)
                        .also(format!("`{keyword}` comes first"), &source.place(tag.head())));
                }
                None => return Err(source.unopened(closes, tag.head())),
            }
        } else if kinds.contains(&keyword) {
            if let Some(outer) = &open {
                return Err(unclosed(outer).also(
                    format!("a `{keyword}` cannot begin inside it"),
                    &source.place(tag.head()),
                ));
            }
            if let Some((kind, outer)) = control_flow.last() {
                let error = source
                    .error(format!("a `{keyword}` cannot be defined inside `{kind}`"), tag.head());
                return Err(
                    error.also(format!("the `{kind}` opens here"), &source.place(outer.head()))
                );
            }
            open = Some((keyword, tag));
        } else if let Some((kind, opening)) = open.take_if(|(kind, _)| closes == Some(kind)) {
            if let Some(inner) = control_flow.last() {
                return Err(unclosed(inner));
            }
            found.push(block_between(file, &source, kind, &opening, &tag)?);
        }
    }
    open.as_ref().map_or(Ok(found), |block| Err(unclosed(block)))
}

fn block_between(
    file: &Arc<SourceFile>,
    source: &Source,
    kind: &str,
    opening: &Tag,
    closing: &Tag,
) -> Result<Block> {
    let name = &file.text[word_at(&file.text, opening.rest.start)];
    if name.is_empty() {
        return Err(source.error(format!("this `{kind}` needs a name"), opening.whole.clone()));
    }
    let between = &file.text[opening.whole.end..closing.whole.start];
    let body = if opening.trims_after { between.trim_start() } else { between };
    let start = closing.whole.start - body.len();
    let body = if closing.trims_before { body.trim_end() } else { body };
    Ok(Block {
        kind: kind.to_owned(),
        name: name.to_owned(),
        whole: Place::new(file, opening.whole.start..closing.whole.end),
        body: Place::new(file, start..start + body.len()),
    })
}
