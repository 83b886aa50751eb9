//! As much of a diff as a reviewer has room for, shared out so that no large file hides the others.

use tiller_core::units::count;

/// No file is shown in less than this, which holds its name.
const LEAST: usize = 300;

/// The excerpt, and whether it is the whole diff.
pub(super) fn of(diff: &str, room: usize) -> (String, bool) {
    let mut starts: Vec<_> = diff.match_indices("\ndiff --git ").map(|(at, _)| at + 1).collect();
    starts.insert(0, 0);
    starts.push(diff.len());
    let files: Vec<_> = starts.windows(2).map(|pair| without_secrets(&diff[pair[0]..pair[1]])).collect();
    let (shown, left_out) = files.split_at(files.len().min(room / LEAST + 1));
    let share = share(shown.iter().map(String::len).collect(), room);
    let mut excerpt: String = shown.iter().map(|file| start_of(file, share)).collect();
    if !left_out.is_empty() {
        excerpt += &format!("[{} not shown]\n", count(left_out.len(), "more file"));
    }
    (excerpt, left_out.is_empty() && share == usize::MAX)
}

/// The most that any file may take. Small ones are whole, and the large ones split what is left.
fn share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (size, left) in sizes.iter().zip((1..=sizes.len()).rev()) {
        if *size > room / left {
            return room / left;
        }
        room -= size;
    }
    usize::MAX
}

fn start_of(file: &str, share: usize) -> String {
    if file.len() <= share {
        return file.into();
    }
    let start = &file[..file.floor_char_boundary(share)];
    let start = start.rfind('\n').map_or(start, |end| &start[..end]);
    let rest = count(file[start.len()..].trim_start().lines().count(), "more line");
    format!("{start}\n[{rest} of this file's diff not shown; read the file]\n")
}

/// Only the present values of a `.env` file are known to be secrets, and a diff has the old ones too.
fn without_secrets(file: &str) -> String {
    let heading = file.lines().next().unwrap_or_default();
    match heading.trim_end_matches('"').rsplit('/').next().is_some_and(tiller_guard::secret::is_dotenv) {
        true => format!("{heading}\n[not shown, since it holds secrets]\n"),
        false => file.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_large_file_gives_way_to_the_small_ones_after_it() {
        let file = |name: &str, lines| format!("diff --git a/{name} b/{name}\n{}", "+é\n".repeat(lines));
        let diff = [file("lock", 5000), file("a.py", 3), file("b.py", 4)];

        let (excerpt, is_whole) = super::of(&diff.concat(), 1000);

        assert!(!is_whole && excerpt.len() < 1100 && excerpt.ends_with(&diff[1..].concat()), "{excerpt}");
        assert_eq!(super::of(&diff.concat(), diff.concat().len()), (diff.concat(), true));
    }
}
