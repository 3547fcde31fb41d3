//! The JVM's method descriptors, as JVMTI agents log them: `Ljava/lang/String;indexOf(II)I`.

/// Demangles a descriptor. The result type is dropped.
pub(crate) fn demangle(name: &str) -> Option<String> {
    let (class, rest) = name.strip_prefix('L')?.split_once(';')?;
    let (method, rest) = rest.split_once('(')?;
    let (mut descriptors, _) = rest.rsplit_once(')')?;
    let mut parameters = Vec::new();
    while !descriptors.is_empty() {
        let element = descriptors.trim_start_matches('[');
        let brackets = "[]".repeat(descriptors.len() - element.len());
        let (code, rest) = element.split_at_checked(1)?;
        let (type_name, rest) = match code {
            "L" => rest.split_once(';')?,
            "B" => ("byte", rest),
            "C" => ("char", rest),
            "D" => ("double", rest),
            "F" => ("float", rest),
            "I" => ("int", rest),
            "J" => ("long", rest),
            "S" => ("short", rest),
            "Z" => ("boolean", rest),
            _ => return None,
        };
        parameters.push(format!("{type_name}{brackets}"));
        descriptors = rest;
    }
    // perf has no dot before `<init>`.
    let dot = if method.starts_with(|first: char| first.is_ascii_alphabetic()) {
        "."
    } else {
        ""
    };
    let parameters = parameters.join(", ");
    Some(format!("{class}{dot}{method}({parameters})").replace('/', "."))
}
