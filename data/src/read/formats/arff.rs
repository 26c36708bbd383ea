//! Weka's ARFF, dense and sparse, with labels named by Mulan's XML file or counted by MEKA's `-C n`.

use std::borrow::Cow;
use std::path::Path;

use sharpbit_model::{Error, Location, Result, bail, error};

use crate::read::frame::{Frame, cell};
use crate::read::request::Request;
use crate::read::schema::labels;
use crate::read::source::read_lines;

pub fn read(path: &Path, request: Request) -> Result<Frame> {
    let create_error = |line: u32, error: Error| error.at(path, Location::new(line, None));
    let mut lines = read_lines(path, request.options.encoding)?.filter(|line| {
        !line
            .as_ref()
            .is_ok_and(|(_, text)| text.trim().is_empty() || text.trim_start().starts_with('%'))
    });
    let (mut names, mut is_nominal, mut relation) = (Vec::new(), Vec::new(), String::new());
    // What a sparse row leaves out.
    let mut defaults: Vec<String> = Vec::new();
    loop {
        let (number, line) = lines
            .next()
            .ok_or_else(|| error!(File(path), "it has no @data line. Copy it again"))??;
        let (keyword, mut rest) =
            line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        match keyword.to_lowercase().as_str() {
            "@relation" => relation = rest.to_owned(),
            "@attribute" => {
                let (name, levels) =
                    attribute(&mut rest).map_err(|error| create_error(number, error))?;
                names.push(name);
                is_nominal.push(!levels.iter().all(|level| cell::flag(level).is_some()));
                defaults.push(levels.into_iter().next().unwrap_or("0".to_owned()));
            }
            "@data" => break,
            _ => {
                let problem = format!(
                    "{keyword:?} is not @relation, @attribute or @data. Start a comment with %"
                );
                return Err(create_error(number, error!(Data, "{problem}")));
            }
        }
    }
    let mut frame = Frame::new(path, &names, request)?;
    frame
        .columns
        .iter_mut()
        .zip(is_nominal)
        .filter(|pair| pair.1)
        .for_each(|pair| pair.0.set_nominal());
    if request.get_label_columns()?.is_empty() {
        frame.declarations.label_columns = own_labels(path, &relation, &names)?;
    }
    for line in lines {
        let (number, line) = line?;
        frame.push_row(
            number,
            &row(line.trim(), &defaults).map_err(|error| create_error(number, error))?,
        )?;
    }
    Ok(frame.finish_text())
}

/// The labels that the file itself points to.
fn own_labels(path: &Path, relation: &str, names: &[String]) -> Result<Vec<String>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split(".arff").next().unwrap_or_default();
    let stems = [stem, stem.rsplit_once(['-', '_']).map_or(stem, |(set, _)| set)];
    if let Some(xml) = stems
        .map(|stem| path.with_file_name(format!("{stem}.xml")))
        .iter()
        .find(|xml| xml.is_file())
    {
        return labels::read_xml_names(xml);
    }
    let mut words = relation
        .split([' ', ':', '\'', '"'])
        .filter(|word| !word.is_empty())
        .skip_while(|&word| word != "-C");
    let Some(count) = words.nth(1).and_then(|count| count.parse::<isize>().ok()) else {
        return Ok(Vec::new());
    };
    let len = count.unsigned_abs();
    if relation.contains("weka.filters") || !(1..names.len()).contains(&len) {
        bail!(
            File(path),
            [Labels],
            "its relation says -C {count}, but its attributes have been filtered or are too few for that. Name the label columns"
        );
    }
    Ok(if count > 0 { &names[..len] } else { &names[names.len() - len..] }.to_vec())
}

/// An attribute's name, and its values if it is nominal.
fn attribute(rest: &mut &str) -> Result<(String, Vec<String>)> {
    let name = word(rest, " \t{")?.into_owned();
    let Some(mut list) = rest.trim_start().strip_prefix('{') else {
        let kind = word(rest, " \t")?.to_lowercase();
        return match kind.as_str() {
            "numeric" | "real" | "integer" | "string" | "date" => Ok((name, Vec::new())),
            _ => bail!(
                Data,
                "attribute {name:?} has the type {kind:?}. Use numeric, string, date or a list in braces"
            ),
        };
    };
    Ok((name, values(&mut list, ",}")?.into_iter().map(Cow::into_owned).collect()))
}

fn row<'a>(mut line: &'a str, defaults: &'a [String]) -> Result<Vec<Cow<'a, str>>> {
    let len = defaults.len();
    let Some(mut rest) = line.strip_prefix('{') else {
        let mut row = match line.contains(',') {
            true => values(&mut line, ",")?,
            false => line
                .split_whitespace()
                .map(|value| value.trim_matches(['\'', '"']).into())
                .collect(),
        };
        row.pop_if(|last| last.is_empty());
        return match row.len() {
            have if have == len => Ok(row),
            have => bail!(
                Data,
                "column {}: the row has {have} values for {len} attributes. Give one for each, or ? where it is missing",
                have.min(len) + 1
            ),
        };
    };
    let mut row: Vec<Cow<str>> = defaults.iter().map(Cow::from).collect();
    while !rest.trim_start().starts_with('}') {
        let index = word(&mut rest, " \t,}")?;
        let cell = index.parse::<usize>().ok().and_then(|index| row.get_mut(index)).ok_or_else(|| {
            error!(Data, "{index:?} is not an attribute's number from 0 to {}. Write a sparse row as {{number value, …}}", len.saturating_sub(1))
        })?;
        *cell = word(&mut rest, ",}")?;
        rest = rest.trim_start().strip_prefix(',').unwrap_or(rest);
    }
    Ok(row)
}

/// Words with commas between them.
fn values<'a>(rest: &mut &'a str, ends: &str) -> Result<Vec<Cow<'a, str>>> {
    let mut values = vec![word(rest, ends)?];
    while let Some(after) = rest.trim_start().strip_prefix(',') {
        *rest = after;
        values.push(word(rest, ends)?);
    }
    Ok(values)
}

/// Takes a word in quotation marks, or else up to a comment or one of `ends`.
fn word<'a>(rest: &mut &'a str, ends: &str) -> Result<Cow<'a, str>> {
    let text = rest.trim_start();
    let mut chars = text.chars();
    let Some(quote @ ('\'' | '"')) = chars.next() else {
        let word;
        (word, *rest) =
            text.split_at(text.find(|c| c == '%' || ends.contains(c)).unwrap_or(text.len()));
        return Ok(word.trim_end().into());
    };
    let mut word = String::new();
    while let Some(c) = chars.next() {
        if c == quote {
            *rest = chars.as_str();
            return Ok(word.into());
        }
        word.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    bail!(Data, "a quotation mark is not closed. Add a {quote}")
}
