//! The one rule by which a name that the user types finds a function.
//!
//! For `int app::Server<int>::handle(Request&) const`, these all fit, and each is preferred to the
//! ones below it:
//!
//! | Fit | Typed |
//! |---|---|
//! | whole | the name, with or without its parameters |
//! | path | `app::Server<int>::handle`, `app::Server::handle` |
//! | tail | `Server::handle`, `handle`, `handle(Request&)` |

use super::brackets;
use std::collections::BTreeMap;

/// What compilers append to the name of a function's copy or part, after a dot.
const CLONE_SUFFIXES: [&str; 9] = [
    "cold",
    "constprop",
    "isra",
    "llvm",
    "localalias",
    "lto_priv",
    "part",
    "specialized",
    "__uniq",
];
/// What may follow the parameters of a function.
const QUALIFIERS: [&str; 5] = ["const", "volatile", "&", "[clone", "noexcept"];

/// A typed name fits several functions equally well. This has a name of each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ambiguous(pub Vec<String>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Tail,
    Path,
    Whole,
}

/// The candidates whose names fit `wanted` best. Overloads and clones count as one function.
pub fn choose<T>(
    wanted: &str,
    candidates: impl IntoIterator<Item = (T, impl AsRef<str>)>,
) -> Result<Vec<T>, Ambiguous> {
    let wanted = wanted.trim();
    let wanted_path = path(wanted);
    let mut fitting = Vec::new();
    for (candidate, name) in candidates {
        if let Some(fit) = fit(wanted, &wanted_path, name.as_ref()) {
            fitting.push((fit, candidate, name));
        }
    }
    let best = fitting.iter().map(|(fit, ..)| *fit).max();
    // An example of each function's names.
    let mut functions = BTreeMap::new();
    for (_, _, name) in fitting.iter().filter(|(fit, ..)| Some(*fit) == best) {
        let name = name.as_ref().to_owned();
        let example = functions.entry(identity(&name)).or_insert(name.clone());
        *example = name.min(example.clone());
    }
    if best != Some(Fit::Whole) && functions.len() > 1 {
        return Err(Ambiguous(functions.into_values().collect()));
    }
    // One function may be `outer<int>` where it is inlined, and `int outer<int>(int)` elsewhere.
    let names_one_clone = wanted.contains('.');
    fitting.retain(|(fit, _, name)| {
        Some(*fit) == best || !names_one_clone && functions.contains_key(&identity(name.as_ref()))
    });
    Ok(Vec::from_iter(fitting.into_iter().map(|(_, it, _)| it)))
}

/// Whether `wanted` is all of `name`, apart from its parameters, a clone's suffix and a symbol's
/// version. No other name can fit better.
pub fn is_whole_name(wanted: &str, name: &str) -> bool {
    let is_optional = |rest: &str| {
        // `f(int)::{lambda()#1}` is another function than `f`.
        let goes_on = || brackets::outside(rest).any(|(_, character)| character == ':');
        rest.is_empty()
            || rest.starts_with('(') && !goes_on()
            || rest.strip_prefix('.').is_some_and(starts_with_clone_suffix)
            || rest.starts_with('@') && rest != "@plt"
    };
    name.strip_prefix(wanted.trim()).is_some_and(is_optional)
}

fn starts_with_clone_suffix(text: &str) -> bool {
    CLONE_SUFFIXES.contains(&text.split('.').next().unwrap_or_default())
}

/// A word that is in every name that `wanted` fits, even while that is mangled. It may be empty.
pub fn last_identifier(wanted: &str) -> &str {
    let is_plain = |word: &&str| {
        let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        !word.starts_with("operator") && word.bytes().all(is_letter)
    };
    let parts = path(wanted.trim());
    let mut identifiers = parts.iter().rev().map(|part| part.identifier);
    identifiers.find(is_plain).unwrap_or_default()
}

/// The name without template arguments, parameters and suffixes, as in `app::Server::handle`.
pub fn plain_path(name: &str) -> String {
    let identifiers: Vec<&str> = path(name).iter().map(|part| part.identifier).collect();
    identifiers.join("::")
}

fn fit(wanted: &str, wanted_path: &[Part], name: &str) -> Option<Fit> {
    if is_whole_name(wanted, name) {
        return Some(Fit::Whole);
    }
    if !name.contains(wanted_path.last()?.identifier) {
        return None;
    }
    let parts = path(name);
    let left_out = parts.len().checked_sub(wanted_path.len())?;
    let mut pairs = wanted_path.iter().zip(&parts[left_out..]);
    if !pairs.all(|(wanted, part)| wanted.fits(part)) {
        return None;
    }
    Some(if left_out == 0 { Fit::Path } else { Fit::Tail })
}

/// What overloads and clones of one function have in common.
fn identity(name: &str) -> String {
    let mut identity = String::new();
    for part in path(name) {
        identity.extend([part.identifier, part.arguments, part.of_trait, "::"]);
    }
    identity
}

/// One step of a path, such as `handle<int>(Request&)`.
#[derive(Clone, Copy, Default)]
struct Part<'a> {
    identifier: &'a str,
    /// Template arguments, with their brackets.
    arguments: &'a str,
    /// With their brackets.
    parameters: &'a str,
    /// The trait, if this is the type in Rust's `<Type as Trait>`.
    of_trait: &'a str,
}

impl<'a> Part<'a> {
    fn of(text: &'a str) -> Part<'a> {
        let mut pairs = brackets::outermost(text);
        // Some identifiers are in brackets themselves, such as `{{closure}}`.
        pairs.retain(|pair| pair.start != 0);
        let find = |opener: char| {
            let mut texts = pairs.iter().map(|pair| &text[pair.clone()]);
            texts.find(|text| text.starts_with(opener))
        };
        let end = pairs.first().map_or(text.len(), |pair| pair.start);
        Part {
            identifier: text[..end].trim(),
            arguments: find('<').unwrap_or_default(),
            parameters: find('(').unwrap_or_default(),
            of_trait: "",
        }
    }

    /// Whether `other` has all that this part says.
    fn fits(&self, other: &Part) -> bool {
        let agrees = |typed: &str, actual: &str| {
            typed.is_empty() || typed.replace(' ', "") == actual.replace(' ', "")
        };
        self.identifier == other.identifier
            && agrees(self.arguments, other.arguments)
            && agrees(self.parameters, other.parameters)
            && agrees(self.of_trait, other.of_trait)
    }
}

/// The parts of a name, without its return type and its suffixes.
fn path(name: &str) -> Vec<Part<'_>> {
    let mut texts = split(name);
    let suffix = (1..texts.len()).find(|&index| {
        CLONE_SUFFIXES.contains(&texts[index]) && name.contains(&format!(".{}", texts[index]))
    });
    texts.truncate(suffix.unwrap_or(texts.len()));
    let mut parts: Vec<Part> = Vec::new();
    for text in texts {
        let Some(bracketed) = text.strip_prefix('<').and_then(|it| it.strip_suffix('>')) else {
            parts.push(Part::of(text));
            continue;
        };
        // Rust's `function::<T>`, or else its `<Type as Trait>`.
        if let Some(function) = parts.last_mut() {
            function.arguments = text;
            continue;
        }
        let (own_type, of_trait) = bracketed.rsplit_once(" as ").unwrap_or((bracketed, ""));
        parts.extend(split(own_type).into_iter().map(Part::of));
        if let Some(last) = parts.last_mut() {
            last.of_trait = of_trait;
        }
    }
    parts
}

/// Splits a name at each `::` and each dot, and drops a return type.
fn split(name: &str) -> Vec<&str> {
    let mut texts = Vec::new();
    let mut start = 0;
    for (at, character) in brackets::outside(name) {
        if at < start {
            continue;
        }
        let rest = &name[at + character.len_utf8()..];
        if character == '.' || character == ':' && rest.starts_with(':') {
            texts.push(&name[start..at]);
            start = at + if character == '.' { 1 } else { 2 };
        } else if character == ' '
            && !name[start..].starts_with("operator")
            && !(name[start..at].contains(')') && is_qualifier(rest))
        {
            texts.clear();
            start = at + 1;
        }
    }
    texts.push(&name[start..]);
    texts
}

fn is_qualifier(text: &str) -> bool {
    QUALIFIERS.iter().any(|word| text.starts_with(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen<'a>(wanted: &str, names: &[&'a str]) -> Result<Vec<&'a str>, Ambiguous> {
        choose(wanted, names.iter().map(|name| (*name, name)))
    }

    #[test]
    fn a_name_may_leave_out_scopes_arguments_and_the_return_type() {
        for (wanted, name) in [
            ("handle", "app::Server::handle(app::Request const&) const"),
            ("Server::handle", "slow::Server<K>::handle"),
            ("Server::handle", "<slow::Server<u32>>::handle"),
            ("run<u32>", "slow::run::<u32>"),
            ("outer<int>", "int outer<int>(int)"),
            ("outer", "std::pair<a, b> const& outer<int>(int)"),
            ("get<a<b>>", "void get<a<b> >()"),
            ("Json::encode", "<slow::Json as slow::Codec>::encode"),
            ("handle::{{closure}}", "closures::handle::{{closure}}"),
            ("A::operator<", "bool n::A::operator< <int>(int)"),
            ("operator()", "f(int)::{lambda()#1}::operator()() const"),
            ("operator new", "A::operator new(unsigned long)"),
            (
                "work",
                "(anonymous namespace)::work[abi:cxx11]() [clone .cold]",
            ),
            ("f(char)", "n::f(char)"),
            ("deflate", "deflate.constprop.0"),
            ("Serve", "net/http.(*Server).Serve"),
        ] {
            assert_eq!(chosen(wanted, &[name]), Ok(vec![name]), "{wanted}");
            assert!(name.contains(last_identifier(wanted)), "{wanted}");
        }
    }

    #[test]
    fn a_part_of_an_identifier_or_of_an_argument_does_not_fit() {
        for (wanted, name) in [
            ("handle", "app::mishandle()"),
            ("handle", "app::handle::{{closure}}"),
            ("f", "f(int)::{lambda()#1}::operator()() const"),
            ("Request", "handle(app::Request)"),
            ("outer<long>", "int outer<int>(int)"),
            ("f(int)", "n::f(char)"),
            ("read", "read@plt"),
            ("read", "readv"),
            ("", "read"),
        ] {
            assert_eq!(chosen(wanted, &[name]), Ok(Vec::new()), "{wanted}");
        }
    }

    #[test]
    fn the_whole_name_wins_and_equal_fits_are_listed() {
        let names = ["a::read(int)", "a::read(char)", "b::read()", "read@@V_2"];
        assert_eq!(chosen("read", &names), Ok(vec![names[3]]));
        assert_eq!(chosen("read", &names[..2]), Ok(names[..2].to_vec()));
        assert_eq!(
            chosen("read", &names[..3]),
            Err(Ambiguous(vec![names[1].into(), names[2].into()]))
        );
    }
}
