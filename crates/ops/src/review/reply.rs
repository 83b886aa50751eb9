//! Reading a reviewer's answer, in the form that it was asked for or in the Markdown that models dress it in.

use tiller_core::opinion::{Comment, Stance};

pub(super) const FORM: &str = "Give each problem a line of its own, as `path:line: what is wrong, and what to do`. \
    End with one last line, either `VERDICT: APPROVE` or `VERDICT: REQUEST CHANGES`.";
const APPROVALS: [&str; 3] = ["approve", "approved", "lgtm"];
const OBJECTIONS: [&str; 8] = [
    "request changes",
    "requesting changes",
    "changes requested",
    "changes required",
    "needs changes",
    "not approved",
    "reject",
    "rejected",
];

/// The last verdict that the answer gives.
pub(super) fn stance(answer: &str) -> Option<Stance> {
    answer.lines().rev().find_map(verdict)
}

/// Its comments, and what it says besides.
pub(super) fn remarks(answer: &str) -> (Vec<Comment>, String) {
    let (mut comments, mut rest) = (Vec::<Comment>::new(), Vec::new());
    let mut goes_on = false;
    for line in answer.lines() {
        let ends_in_verdict = line.to_ascii_lowercase().find("verdict").filter(|_| verdict(line).is_some());
        let line = match ends_in_verdict {
            Some(at) => line[..at].trim_end_matches([' ', '*', '#', '`']),
            None if verdict(line).is_some() => "",
            None => line,
        };
        match (comment(line), comments.last_mut()) {
            (Some(comment), _) => {
                comments.push(comment);
                goes_on = true;
            }
            (None, Some(last)) if goes_on && !line.trim().is_empty() => {
                last.text = format!("{} {}", last.text, line.trim()).trim().into();
            }
            _ => {
                rest.push(line);
                goes_on = false;
            }
        }
    }
    (comments, rest.join("\n").trim().into())
}

fn verdict(line: &str) -> Option<Stance> {
    let line = line.to_ascii_lowercase();
    let (said, is_labelled) = line.split_once("verdict").map_or((&*line, false), |(_, said)| (said, true));
    let words: Vec<_> =
        said.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let said = words.strip_prefix(&["is"]).unwrap_or(&words).join(" ");
    let is = |phrase: &&str| said == *phrase || is_labelled && said.starts_with(&format!("{phrase} "));
    // A model that repeats the choice has not made it.
    let wavers = [" or ", " if ", " after ", " once "].iter().any(|word| said.contains(word));
    match (APPROVALS.iter().any(is), OBJECTIONS.iter().any(is)) {
        (true, _) if !wavers => Some(Stance::Approved),
        (_, true) => Some(Stance::ChangesRequested),
        _ => None,
    }
}

fn comment(line: &str) -> Option<Comment> {
    let is_bullet =
        |word: &str| word.trim_end_matches(['.', ')']).chars().all(|it| "-*•0123456789".contains(it));
    let line = line.trim();
    let line =
        line.split_once(' ').filter(|(first, _)| is_bullet(first)).map_or(line, |(_, rest)| rest.trim());
    let (place, text) = line.split_once(' ').unwrap_or((line, ""));
    let place = place.replace(['`', '*'], "");
    let (path, after) = place.split_once(':')?;
    let number = after.trim_start_matches('L').split(|it: char| !it.is_ascii_digit()).next()?;
    // What follows the path is often no number.
    let line = number.parse().ok();
    let is_path = path.contains(char::is_alphabetic)
        && (line.is_some() || path.contains(['.', '/']) && after.is_empty());
    let text = text.trim_start_matches([' ', '-', '–', '—', ':']).trim_end();
    // A line that was quoted whole has its closing mark at the end.
    let text =
        text.strip_suffix('`').filter(|inner| inner.matches('`').count().is_multiple_of(2)).unwrap_or(text);
    is_path.then(|| Comment { path: path.into(), line, text: text.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_verdict_counts() {
        use Stance::*;
        for (answer, expected) in [
            ("Fine.\r\n\r\n**Verdict:** Approve ✅\r\n", Some(Approved)),
            ("It is right. VERDICT: APPROVED, with no changes requested", Some(Approved)),
            ("## Verdict\nREQUEST_CHANGES", Some(ChangesRequested)),
            ("VERDICT: APPROVE\nWait, no.\nMy verdict is: not approved", Some(ChangesRequested)),
            ("I cannot approve this.", None),
            ("Approve this only with care", None),
            ("VERDICT: APPROVE once it is fixed", None),
            (FORM, None),
        ] {
            assert_eq!(stance(answer), expected, "{answer}");
        }
    }

    #[test]
    fn comments_are_told_from_prose() {
        let answer = "Note: two things, see https://example.com at 10:30.\n\n1. **`src/a.rs:12-14`** — off by one,\n   \
            so `n` is lost\n- `Makefile:3: no target`\nb.py: has no test\n\nThat is all. Verdict: request changes";

        let (comments, rest) = remarks(answer);

        let comments: Vec<_> = comments.iter().map(Comment::to_string).collect();
        assert_eq!(
            comments,
            ["src/a.rs:12: off by one, so `n` is lost", "Makefile:3: no target", "b.py: has no test"]
        );
        assert_eq!(rest, "Note: two things, see https://example.com at 10:30.\n\n\nThat is all.");
    }

    #[test]
    fn no_answer_makes_it_panic_or_approve_by_chance() {
        let pieces = ["verdict", "İ", ":", " ", "\n", "`", "a.py", "9999999999", "—", "reject", "*", "1."];
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..5000 {
            let answer: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_ne!(stance(&answer), Some(Stance::Approved));
            assert!(remarks(&answer).0.iter().all(|comment| !comment.path.is_empty()));
        }
    }
}
