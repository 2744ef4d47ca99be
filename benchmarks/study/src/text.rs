//! Keeps a user's text from becoming a command or a path, and counts things in words.

use std::borrow::Cow;

/// One word of a POSIX shell command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    // Only a zero byte cannot be quoted, and no path or argument holds one.
    shlex::try_quote(text).unwrap_or_default()
}

/// A part of a file's name that cannot leave its folder, on any system.
pub fn file_stem(text: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    let kept: String = text.chars().take(80).map(keep).collect();
    let words: Vec<_> = kept.split('-').filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "unnamed".to_owned() } else { words.join("-") }
}

/// `3 seeds`, `1 seed`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_stem_stays_in_its_folder() {
        assert_eq!(file_stem("../../a b/c.svg"), "a-b-c-svg");
        assert_eq!(file_stem(".."), "unnamed");
    }

    #[cfg(unix)]
    #[test]
    fn a_shell_reads_a_word_back_unchanged() {
        for word in ["", "a b", "it's", "$(echo x)", "`echo x`", "a\nb", "\\", "~", "*", "a;b"] {
            let script = format!("printf %s {}", shell_word(word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
        }
    }
}
