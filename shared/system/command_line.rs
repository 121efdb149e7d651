//! A command as the user typed it. Without a shell it runs only if a shell would have read it the same way.

use crate::record::DIGEST_DIGITS;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub const SHELL: &str = "/bin/sh";

#[derive(Debug, Clone, PartialEq)]
pub struct CommandLine {
    /// The program and its arguments. For a command that runs in the shell, the shell's.
    pub words: Vec<String>,
    /// The program without its folder. It is never an argument or a variable, which a record must not show.
    pub name: String,
}

pub fn shell(script: &str) -> Command {
    let mut command = Command::new(SHELL);
    command.args(["-c", script]).stdin(Stdio::null());
    command
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|letter: char| !letter.is_ascii_digit())
            && name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    })
}

/// The first thing in the text that only a shell would understand.
fn shell_syntax(text: &str) -> Option<String> {
    let text = text.trim();
    if is_assignment(text) {
        return Some("a variable in front of the program".into());
    }

    let mut quote = None;
    let mut starts_word = true;
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        let next = letters.peek().copied();
        let is_syntax = match (quote, letter) {
            (Some(mark), _) if letter == mark => {
                quote = None;
                false
            }
            (Some('\''), _) => false,
            (_, '\\') => {
                letters.next();
                false
            }
            (_, '`') => true,
            // A dollar that ends a pattern is plain text to a shell too.
            (Some(_), '$') => {
                next.is_some_and(|next| next.is_alphanumeric() || "_{(@*#?$!-".contains(next))
            }
            (Some(_), _) => false,
            (None, '\'' | '"') => {
                quote = Some(letter);
                false
            }
            (None, '~' | '#') => starts_word,
            // This is the program `[`.
            (None, '[') if starts_word && next == Some(' ') => false,
            (None, _) => "|&;<>()$*?[\n".contains(letter),
        };
        if is_syntax {
            return Some(format!("{letter:?}"));
        }
        starts_word = quote.is_none() && letter.is_ascii_whitespace();
    }
    None
}

/// The program of a command for the shell, where that is plain to see.
fn first_program(text: &str) -> Option<String> {
    let mut passed = Vec::new();
    for word in shell_words::split(text).ok()? {
        if !is_assignment(&word) {
            // Past a substitution, a word may be a part of the variable's value, and past an operator, an argument.
            let is_plain = !passed
                .iter()
                .any(|word: &String| word.contains(['(', '`', '{', ';', '&', '|', '<', '>']));
            let path = word.split(|letter| "<>|&;()$`=".contains(letter)).next()?;
            let is_descriptor = path.parse::<u8>().is_ok();
            return (is_plain && !is_descriptor && !word.contains('=')).then(|| path.into());
        }
        passed.push(word);
    }
    None
}

pub fn without_folder(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

pub fn find_program(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(|path| path.is_file());
    }
    let search_path = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    let mut places = std::env::split_paths(&search_path).map(|folder| folder.join(program));
    places.find(|path| path.is_file())
}

/// The files that a command's words name, as in `sort data`, `dd if=data` or `sh -c 'wc <data'`.
pub fn files_named_in(words: &[String]) -> impl Iterator<Item = PathBuf> {
    let ends_a_name = |letter: char| letter.is_whitespace() || "=<>|&;()'\"".contains(letter);
    let parts = words.iter().flat_map(move |word| word.split(ends_a_name));
    let names = words.iter().map(String::as_str).chain(parts);
    let program = words.first().and_then(|program| find_program(program));
    names
        .map(PathBuf::from)
        .filter(|path| path.is_file())
        .chain(program)
}

/// Tells texts apart without showing them.
pub fn digest(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()[..DIGEST_DIGITS].into()
}

impl CommandLine {
    /// `role` is what an error calls it.
    pub fn read(role: &str, text: &str, uses_shell: bool) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err(format!("{role} is empty"));
        }
        if uses_shell {
            let program = first_program(text).unwrap_or_default();
            let name = Some(without_folder(&program)).filter(|name| !name.is_empty());
            return Ok(Self {
                words: [SHELL, "-c", text].map(String::from).into(),
                name: name.unwrap_or("sh").into(),
            });
        }

        if let Some(syntax) = shell_syntax(text) {
            return Err(format!(
                "{role} has {syntax}, which only a shell understands, so nothing was run. Add --shell, or put \
                 single quotes around what is meant as plain text"
            ));
        }
        let words = shell_words::split(text.trim())
            .map_err(|error| format!("can't read {role}: {error}"))?;
        match words.first().map(|program| without_folder(program)) {
            Some(name) if !is_assignment(name) => Ok(Self {
                name: name.into(),
                words,
            }),
            _ => Err(format!("{role} does not begin with a program")),
        }
    }

    /// The program's folder is left out, so that two builds of one program can be compared.
    pub fn digest(&self) -> String {
        digest(&[without_folder(&self.words[0]), &self.words[1..].join("\0")].join("\0"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_shell_would_read_differently_is_refused() {
        for text in [
            "rm -rf build && cp -r src build",
            "grep 'a b' f | wc",
            "echo \"x\" >out",
            "sort<f",
            "a; b",
            "a\nb",
            "ls *.c",
            "ls f?",
            "ls f[12]",
            "ls ~/src",
            "echo $HOME",
            "echo \"$HOME\"",
            "echo \"${A}\"",
            "echo \"`id`\"",
            "echo '\\' *",
            "(true)",
            "true # why",
            " TOKEN=abc prog",
            "A_1='x y' prog",
        ] {
            let refusal = CommandLine::read("it", text, false).unwrap_err();
            assert!(
                refusal.contains("--shell") && !refusal.contains("abc"),
                "{text}: {refusal}"
            );
        }
    }

    #[test]
    fn quoted_and_harmless_characters_are_plain_text() {
        for (text, last) in [
            ("grep 'a|b$x*'", "a|b$x*"),
            ("grep \"end$\"", "end$"),
            ("grep \"a|b *\"", "a|b *"),
            ("echo \"\\$HOME\"", "$HOME"),
            ("find . -exec true {} \\;", ";"),
            ("git diff HEAD~1", "HEAD~1"),
            ("echo a\\ ~", "a ~"),
            ("curl page#part", "page#part"),
            ("make CC=clang\r\n", "CC=clang"),
            ("[ -f x ]", "]"),
        ] {
            let words = CommandLine::read("it", text, false).unwrap().words;
            assert_eq!(words.last().unwrap(), last);
        }
    }

    #[test]
    fn a_name_is_never_a_variable_or_an_argument() {
        for (text, name) in [
            ("/usr/bin/sort -u f|wc", "sort"),
            ("sort<secret", "sort"),
            ("URL=db://me:secret@host/db psql", "psql"),
            ("A=$(echo secret) prog", "sh"),
            ("A=`echo secret` prog", "sh"),
            ("A=secret", "sh"),
            ("A=1;echo secret", "sh"),
            ("A=1&&mysql -psecret", "sh"),
            ("2>errors prog", "sh"),
            ("1A=x/secret prog", "sh"),
            ("$PROGRAM secret", "sh"),
        ] {
            assert_eq!(
                CommandLine::read("it", text, true).unwrap().name,
                name,
                "{text}"
            );
        }
        assert!(CommandLine::read("it", "'A=secret' prog", false).is_err());
    }
}
