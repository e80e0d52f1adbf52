//! Python's `bytes`, and the encodings between them and strings.

use std::cmp::Ordering;

use super::access::position;
use super::operators::Operator;
use super::unicode::escaped;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::syntax::strings::unescape;
use crate::jinja::{Args, Interpreter, Object, Value, limits};

pub struct Bytes(pub Vec<u8>);

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Ascii,
    Latin1,
    UnicodeEscape,
}

/// What becomes of a character or a byte that an encoding has no place for.
#[derive(Clone, Copy)]
enum OnError {
    Strict,
    Ignore,
    Replace,
    BackslashReplace,
    XmlCharRefReplace,
}

fn codec(name: &str, args: Args) -> Result<(Encoding, OnError)> {
    let [encoding, errors] = args.or_none(name, 0, ["encoding", "errors"])?;
    let spelling = encoding.str_or("utf-8")?.to_ascii_lowercase().replace(['-', '_', ' '], "");
    let encoding = match spelling.as_str() {
        "utf8" => Encoding::Utf8,
        "ascii" | "usascii" => Encoding::Ascii,
        "latin1" | "latin" | "iso88591" => Encoding::Latin1,
        "unicodeescape" => Encoding::UnicodeEscape,
        _ => bail!(
            "`{name}` knows `utf-8`, `ascii`, `latin-1` and `unicode_escape`, but not `{encoding}`"
        ),
    };
    let on_error = match errors.str_or("strict")? {
        "strict" => OnError::Strict,
        "ignore" => OnError::Ignore,
        "replace" => OnError::Replace,
        "backslashreplace" => OnError::BackslashReplace,
        "xmlcharrefreplace" => OnError::XmlCharRefReplace,
        other => bail!("`{name}` has no error handler named `{other}`"),
    };
    Ok((encoding, on_error))
}

/// `str.encode`.
pub fn encode(_: &mut Interpreter, text: &str, name: &str, args: Args) -> Result<Value> {
    let (encoding, on_error) = codec(name, args)?;
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match (encoding, u8::try_from(c)) {
            (Encoding::Utf8, _) => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            (Encoding::UnicodeEscape, _) => bytes.extend(as_ascii(c).bytes()),
            (Encoding::Ascii, Ok(byte @ ..0x80)) | (Encoding::Latin1, Ok(byte)) => bytes.push(byte),
            _ => match on_error {
                OnError::Strict => bail!("this encoding has no {}", Value::from(c).repr()),
                OnError::Ignore => {}
                OnError::Replace => bytes.push(b'?'),
                OnError::BackslashReplace => bytes.extend(escaped(c).bytes()),
                OnError::XmlCharRefReplace => bytes.extend(format!("&#{};", u32::from(c)).bytes()),
            },
        }
        limits::check_text(bytes.len())?;
    }
    Ok(Value::object(Bytes(bytes)))
}

/// As it is written in a literal, but for quotes.
fn as_ascii(c: char) -> String {
    match c {
        '\n' | '\r' | '\t' | '\\' => c.escape_default().to_string(),
        ' '..='~' => c.to_string(),
        _ => escaped(c),
    }
}

impl Bytes {
    fn as_latin1(&self) -> String {
        self.0.iter().copied().map(char::from).collect()
    }

    fn decode(&self, name: &str, args: Args) -> Result<String> {
        let (encoding, on_error) = codec(name, args)?;
        let stand_in = |invalid: &[u8]| match (invalid, on_error) {
            ([], _) | (_, OnError::Ignore) => Ok(String::new()),
            (_, OnError::Replace) => Ok(char::REPLACEMENT_CHARACTER.to_string()),
            (_, OnError::BackslashReplace) => Ok(invalid.escape_ascii().to_string()),
            ([first, ..], _) => bail!("the byte {first:#04x} is not valid here in this encoding"),
        };
        match encoding {
            Encoding::Utf8 => (self.0.utf8_chunks())
                .map(|chunk| Ok(chunk.valid().to_owned() + &stand_in(chunk.invalid())?))
                .collect(),
            Encoding::Ascii => (self.0.iter())
                .map(|&byte| match byte {
                    ..0x80 => Ok(char::from(byte).to_string()),
                    _ => stand_in(&[byte]),
                })
                .collect(),
            Encoding::Latin1 => Ok(self.as_latin1()),
            Encoding::UnicodeEscape => {
                let mut text = String::new();
                unescape(&self.as_latin1(), &mut text)
                    .ok_or_else(|| Diagnostic::error("these bytes have a malformed escape"))?;
                Ok(text)
            }
        }
    }
}

impl Object for Bytes {
    fn type_name(&self) -> &'static str {
        "bytes"
    }

    fn item(&self, key: &Value) -> Option<Value> {
        Some(Value::Int(self.0[position(key.as_i64()?, self.0.len())?].into()))
    }

    fn items(&self) -> Option<Vec<Value>> {
        limits::check_items(self.0.len()).ok()?;
        Some(self.0.iter().map(|byte| Value::Int((*byte).into())).collect())
    }

    fn len(&self) -> Option<usize> {
        Some(self.0.len())
    }

    fn contains(&self, needle: &Value) -> Option<bool> {
        Some(match needle.downcast::<Bytes>() {
            Some(part) => memchr::memmem::find(&self.0, &part.0).is_some(),
            None => self.0.contains(&needle.as_int()?.try_into().ok()?),
        })
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "decode" | "hex")
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        vm.spend(self.0.len())?;
        if name == "decode" {
            return self.decode(name, args).map(Value::from);
        }
        let [separator] = args.or_none(name, 0, ["sep"])?;
        let separator = separator.str_or("")?;
        limits::check_text(self.0.len().saturating_mul(2 + separator.len()))?;
        Ok(self.0.chunks(1).map(hex::encode).collect::<Vec<_>>().join(separator).into())
    }

    fn repr(&self) -> String {
        let text: String = self.as_latin1().chars().map(as_ascii).collect();
        if text.contains('\'') && !text.contains('"') {
            format!("b\"{text}\"")
        } else {
            format!("b'{}'", text.replace('\'', "\\'"))
        }
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        Some(self.0.cmp(&other.downcast::<Bytes>()?.0))
    }

    fn operate(&self, left: &Value, operator: Operator, right: &Value) -> Option<Result<Value>> {
        let Bytes(left) = left.downcast()?;
        let Bytes(right) = right.downcast()?;
        (operator == Operator::Add).then(|| {
            limits::check_text(left.len() + right.len())?;
            Ok(Value::object(Bytes([&left[..], right].concat())))
        })
    }
}
